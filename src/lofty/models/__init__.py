"""Arrays in, predictions out. No files, names or printing."""
