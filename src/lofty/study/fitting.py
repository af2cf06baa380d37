"""The model of a study's runs, fitted no more often than is worth while."""

import contextlib
import math
import warnings

from lofty.errors import LoftyError
from lofty.study import tables
from lofty.study.definition import Definition
from lofty.study.state import Record, State
from lofty.surrogate.model import Surrogate, fit_dataset, load

FEW = 60
"""With a budget of up to so many expensive runs, each batch is chosen by a model of all the runs. With a
larger one, that model is fitted again whenever their number has doubled..."""
LONGEST_LAG = 80
"""...or has grown by so many."""


class Fitter:
    def __init__(self, definition: Definition, state: State) -> None:
        self._definition, self._state = definition, state
        self._fits: list[tuple[list[Record], Surrogate]] = []

    @property
    def has_model(self) -> bool:
        """Whether every output has an expensive result."""
        done = self._state.at(self._definition.top, "ok")
        return all(any(name in row for r in done for row in r.rows) for name in self._definition.outputs)

    def model(self, before: float = math.inf) -> Surrogate:
        """The model of the successful runs whose numbers are below `before`."""
        definition = self._definition
        records = [r for r in self._state.records.values() if r.status == "ok" and r.run < before]
        for fitted, model in self._fits:
            if fitted == records:
                return model
        data = tables.dataset(definition, records, self._state.notes.all_units())
        model = fit_dataset(data, definition.method, definition.seed, definition.options, self._previous())
        self._fits = [(records, model), *self._fits[:1]]  # The whole model, and one that lags.
        return model

    def horizon(self, budget: int) -> float:
        """The first run that a long study's next batch is chosen without the results of.

        It follows from the runs alone, so a study that was resumed plans as one that was not.
        """
        if budget <= FEW:
            return math.inf
        done, known = self._state.at(self._definition.top, "ok"), max(self._definition.initial, 5)
        while (more := known + min(known, LONGEST_LAG)) <= len(done):
            known = more
        modelled = {name for r in done[:known] for row in r.rows for name in row}
        return done[known].run if known < len(done) and modelled >= {*self._definition.outputs} else math.inf

    def _previous(self) -> Surrogate | None:
        """An earlier fit only saves time, so one that cannot be used is nothing to speak of."""
        if self._fits:
            return self._fits[0][1]
        with contextlib.suppress(LoftyError, OSError), warnings.catch_warnings(action="ignore"):
            if self._state.folder:
                return load(self._state.folder / "model.npz")
        return None
