"""The named model that users hold, its file, and the table of methods."""
