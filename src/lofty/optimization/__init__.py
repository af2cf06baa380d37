"""Goals, and a model's optimum."""
