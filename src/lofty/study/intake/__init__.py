"""Results that do not come from the loop: told by hand, read from a table, or read again."""
