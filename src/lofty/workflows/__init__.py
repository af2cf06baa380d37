"""Whole jobs: the demo, and a study file to a finished folder."""
