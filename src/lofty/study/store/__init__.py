"""What a study keeps, in memory or in SQLite. It needs no NumPy, so that `lofty status` answers at once."""
