"""One module for each kind of file, and what they share: finding a table and reading its numbers."""
