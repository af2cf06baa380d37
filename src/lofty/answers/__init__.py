"""Questions such as trim, stall and risk, each worked out on many draws of a model."""
