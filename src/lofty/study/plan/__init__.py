"""Which runs to make next, at which level, and how a search stands."""
