"""The one ask, run, tell loop; its store; the study file."""
