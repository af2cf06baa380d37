"""Thin adapters to OpenMDAO and scikit-learn."""
