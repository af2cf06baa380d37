"""The shipped cases: geometry, meshes, solvers and recorded tables."""
