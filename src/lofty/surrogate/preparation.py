"""Put runs in the one form that models see, whatever order they came in."""

import numpy as np

from lofty.data.arrays import Indices
from lofty.data.runs import Runs
from lofty.data.space import Space


def prepared(runs: Runs, space: Space) -> tuple[Runs, Indices]:
    """The distinct rows, sorted and in the unit box; and where each given row went."""
    rows = np.nan_to_num(np.hstack([runs.x, runs.y]), nan=np.inf)
    _, first, places = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    rounds = runs.round[first]
    np.minimum.at(rounds, places, runs.round)
    # Runs are numbered by where they first appear in the sorted rows.
    _, starts, labels = np.unique(runs.run[first], return_index=True, return_inverse=True)
    numbers = starts.argsort().argsort()[labels]
    return Runs(space.to_unit(runs.x[first]), runs.y[first], numbers, rounds), places
