"""Thin adapters to CasADi, OpenMDAO and scikit-learn."""
