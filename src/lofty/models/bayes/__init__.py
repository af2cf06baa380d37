"""The default model: an average over the ways in which two solvers may differ."""
