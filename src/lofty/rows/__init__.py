"""The one door for rows: every result is judged here, for a fit or for a study."""
