"""Cross-validate, rank inputs, optimise."""
