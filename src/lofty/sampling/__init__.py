"""Choose points."""
