"""The model of a study's runs, fitted once for each set of results."""

import contextlib
import re
import warnings
from dataclasses import replace

import numpy as np

from lofty.acquisition.search_model import SearchModel
from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.errors import DataWarning, LoftyError
from lofty.optimization.problem import Problem
from lofty.study import tables
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, State
from lofty.surrogate.loading import load_if_fitted
from lofty.surrogate.model import Surrogate, fit_dataset


class Fitter:
    def __init__(self, spec: Spec, state: State) -> None:
        self._spec = spec
        self._state = state
        self._fit: tuple[list[Record], Surrogate] | None = None
        self._warned: set[str] = set()
        self._for_search: tuple[tuple[list[Record], tuple[str, ...], int], SearchModel] | None = None

    @property
    def has_model(self) -> bool:
        """Whether every output has an expensive result, or else one on another mesh or from a campaign."""
        spec = self._spec
        done = self._state.at(spec.top, "ok")
        lacking = {name for name in spec.outputs if not any(name in row for r in done for row in r.rows)}
        if lacking and (spec.earlier or spec.mesh):
            lacking -= {*self._dataset(self._state.successful()).modelled}
        return not lacking

    def model(self) -> Surrogate:
        """The model of the successful runs."""
        spec = self._spec
        records = self._state.successful()
        failed = self._failed()
        if self._fit and self._fit[0] == records:
            model = self._fit[1]
            if [x.tobytes() for x in failed] != [x.tobytes() for x in model.data.failed]:
                model = replace(model, data=replace(model.data, failed=failed))
        else:
            data = replace(self._dataset(records), failed=failed)
            model = fit_dataset(data, spec.method, spec.seed, spec.options, self._previous())
        self._fit = records, model
        return model

    def for_search(self, problem: Problem) -> SearchModel | None:
        """Of the goal's outputs alone. None until some level has results for them all."""
        spec = self._spec
        failed = self._failed()
        key = self._state.successful(), problem.outputs, sum(map(len, failed))
        if self._for_search and self._for_search[0] == key:
            return self._for_search[1]
        if (data := _for_goal(replace(self._dataset(key[0]), failed=failed), problem)) is None:
            return None
        if (data.outputs, data.level_names) == (spec.outputs, spec.levels):
            model = self.model()
        else:  # A cheap level has many runs, for which plain kriging is as good, and much quicker.
            model = fit_dataset(data, spec.method if data.level_names == spec.levels else "hk", spec.seed)
        self._for_search = key, SearchModel(model, spec.levels)
        return self._for_search[1]

    def _failed(self) -> tuple[Array, ...]:
        return tables.failed_points(self._spec, self._state)

    def _dataset(self, records: list[Record]) -> Dataset:
        data = tables.dataset(self._spec, records, self._state.notes.all_units())
        for note in data.notes:
            # A note's counts grow with the runs, and it is still the same note.
            if (kind := re.sub(r"-?[\d.]+(e[-+]\d+)?", "", note)) not in self._warned:
                self._warned.add(kind)
                warnings.warn(note, DataWarning, stacklevel=4)
        return data

    def _previous(self) -> Surrogate | None:
        """An earlier fit only saves time, so one that cannot be used is nothing to speak of."""
        if self._fit:
            return self._fit[1]
        with contextlib.suppress(LoftyError, OSError):
            if self._state.folder:
                return load_if_fitted(self._state.folder / "model.npz")
        return None


def _for_goal(data: Dataset, problem: Problem) -> Dataset | None:
    """The goal's outputs, up to the dearest level that has them all. None if no level has."""
    if not {*problem.outputs} <= {*data.outputs}:
        return None
    data = data.only([*map(data.outputs.index, problem.outputs)])
    if len(data.modelled) == len(data.outputs):
        return data
    for count in range(len(data.levels) - 1, 0, -1):
        if np.isfinite(data.levels[count - 1].y).any(axis=0).all():
            levels = tuple(replace(runs, cell_size=None) for runs in data.levels[:count])
            return replace(data, levels=levels, level_names=data.level_names[:count], earlier=(), mesh=None)
    return None
