"""Fields: how they are read, put on common points and stored, and their model."""
