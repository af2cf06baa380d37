"""The model of a study's runs, fitted no more often than is worth while."""

import contextlib
import math
import re
import statistics
import warnings
from dataclasses import replace

from lofty.acquisition.outlook import Outlook
from lofty.data.runs import Dataset
from lofty.errors import DataWarning, LoftyError
from lofty.optimization.goal import Goal
from lofty.optimization.problem import Problem
from lofty.study import tables
from lofty.study.plan.search_model import for_goal, squashed
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State
from lofty.surrogate.loading import load_if_fitted
from lofty.surrogate.model import Surrogate, fit_dataset

FEW = 60
QUICK = 1.0
"""A study is long and quick if its budget is over `FEW` expensive runs, and they take under `QUICK` seconds.
Fits would then take most of its time, so the sampler's model waits until their number has doubled..."""
LONGEST_LAG = 80
"""...or has grown by so many."""


class Fitter:
    def __init__(self, spec: Spec, state: State) -> None:
        self._spec, self._state = spec, state
        self._fits: list[tuple[list[Record], Surrogate]] = []
        self._warned: set[str] = set()
        self._outlook: tuple[tuple[list[Record], Goal], Outlook] | None = None

    @property
    def has_model(self) -> bool:
        """Whether every output has an expensive result."""
        done = self._state.at(self._spec.top, "ok")
        return all(any(name in row for r in done for row in r.rows) for name in self._spec.outputs)

    def model(self, before: float = math.inf) -> Surrogate:
        """The model of the successful runs whose numbers are below `before`."""
        spec, records = self._spec, self._done(before)
        failed = tables.failed_points(spec, self._state)
        for at, (fitted, model) in enumerate(self._fits):
            if fitted == records:
                if [x.tobytes() for x in failed] != [x.tobytes() for x in model.data.failed]:
                    self._fits[at] = records, replace(model, data=replace(model.data, failed=failed))
                return self._fits[at][1]
        data = replace(self._dataset(records), failed=failed)
        model = fit_dataset(data, spec.method, spec.seed, spec.options, self._previous())
        self._fits = [(records, model), *self._fits[:1]]  # The whole model, and one that lags.
        return model

    def outlook(self, problem: Problem) -> Outlook | None:
        """What a search goes by. None until some level has results for every output of the goal."""
        spec, key = self._spec, (self._done(), problem.goal)
        if self._outlook and self._outlook[0] == key:
            return self._outlook[1]
        if (data := for_goal(self._dataset(key[0]), problem)) is None:
            return None
        data, squash = squashed(data, problem)
        if (data.outputs, data.level_names) == (spec.outputs, spec.levels) and not squash:
            model = self.model()
        else:  # A cheap level has many runs, for which plain kriging is as good, and much quicker.
            model = fit_dataset(data, spec.method if data.level_names == spec.levels else "hk", spec.seed)
        self._outlook = key, Outlook(model, spec.levels, squash)
        return self._outlook[1]

    def _done(self, before: float = math.inf) -> list[Record]:
        return [r for r in self._state.records.values() if r.status == "ok" and r.run < before]

    def _dataset(self, records: list[Record]) -> Dataset:
        data = tables.dataset(self._spec, records, self._state.notes.all_units())
        for note in data.notes:
            # A note's counts grow with the runs, and it is still the same note.
            if (kind := re.sub(r"-?[\d.]+(e[-+]\d+)?", "", note)) not in self._warned:
                self._warned.add(kind)
                warnings.warn(note, DataWarning, stacklevel=4)
        return data

    def horizon(self, budget: int) -> float:
        """The first run whose results the next batch is chosen without.

        It follows from the stored runs alone, so a study that was resumed plans as one that was not.
        """
        done, known = self._state.at(self._spec.top, "ok"), max(self._spec.first_batch, 5)
        seconds = [record.seconds for record in done if record.seconds is not None][:known]
        if budget <= FEW or not seconds or statistics.median(seconds) >= QUICK:
            return math.inf
        while (more := known + min(known, LONGEST_LAG)) <= len(done):
            known = more
        modelled = {name for r in done[:known] for row in r.rows for name in row}
        return done[known].run if known < len(done) and modelled >= {*self._spec.outputs} else math.inf

    def _previous(self) -> Surrogate | None:
        """An earlier fit only saves time, so one that cannot be used is nothing to speak of."""
        if self._fits:
            return self._fits[0][1]
        with contextlib.suppress(LoftyError, OSError):
            if self._state.folder:
                return load_if_fitted(self._state.folder / "model.npz")
        return None
