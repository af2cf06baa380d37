"""The strut-braced-wing UAV, solved by a vortex lattice and by OpenFOAM."""
