"""Tables, runs and fields, as plain values."""
