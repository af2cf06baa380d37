"""The one loop, which hands planned runs to solvers and stores what they return."""
