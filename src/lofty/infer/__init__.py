"""Guesses about a table's columns, made when the user has not named them."""
