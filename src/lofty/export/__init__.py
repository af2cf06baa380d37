"""A model as tables and code, for programs that have no lofty."""
