"""What Gaussian processes share, and kriging. Arrays in, predictions out: no files, names or printing."""
