"""Choosing runs."""
