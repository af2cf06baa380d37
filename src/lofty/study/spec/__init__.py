"""A study's settings: their one declaration, the study file, and which changes its runs survive."""
