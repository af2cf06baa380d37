"""The design space and its constraints, named tables and their checks, file readers."""
