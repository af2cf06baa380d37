"""How good a fitted model is: held-out predictions, the errors to expect, and what the cheap data adds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Dataset, Runs
from lofty.fields.model import FieldModel
from lofty.gp.predictor import Predictor
from lofty.gp.threads import one_thread
from lofty.gp.validation import LEAST_RUNS, HeldOut, assess_output
from lofty.surrogate.fields import assess_field, expected_errors
from lofty.surrogate.held_out import held_together, hold_out
from lofty.surrogate.limits import Limits
from lofty.surrogate.methods import get_method
from lofty.surrogate.notes import LEAST_MESHES, count_meshes, without_scale
from lofty.surrogate.preparation import in_unit_box, scattered_points
from lofty.surrogate.summary import Assessments

MANY_ROWS = 45
"""With this many, the stated error is at least half of the cross-validated one. With more, nearly all."""


class Model(Protocol):
    """A Surrogate."""

    @property
    def data(self) -> Dataset: ...
    @property
    def method(self) -> str: ...
    @property
    def seed(self) -> int: ...
    @property
    def options(self) -> Any: ...
    @property
    def predictor(self) -> Predictor: ...
    @property
    def limits(self) -> Limits: ...
    @property
    def field_models(self) -> tuple[FieldModel, ...]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    def mean_at(self, x: Array) -> Array: ...
    def std_at(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Appraisal:
    """Each part is worked out when it is first needed."""

    model: Model
    refitted: Callable[[Sequence[Runs]], "Appraisal"]
    """Of the same method, fitted to other runs."""

    def hold_out(self, quick: bool) -> HeldOut:
        model = self.model

        def refit(data: Dataset) -> Predictor:
            return get_method(model.method).fit(data, model.options, model.seed, model.predictor)

        with one_thread():
            held = hold_out(model.data, model.predictor, refit, model.seed, quick)
        return HeldOut(*(np.where(np.isnan(y), y, model.limits(y)) for y in held))

    @cached_property
    def held_out(self) -> HeldOut:
        return self.hold_out(quick=False)

    @cached_property
    def outliers(self) -> Mask:
        data = self.model.data
        return self.model.predictor.outliers(-1, in_unit_box(data.levels[-1], data.space))

    @cached_property
    def errors(self) -> Array:
        """(2, outputs): the errors to expect as shares, and in the outputs' units."""
        model, top = self.model, self._believed
        if not len(top):
            return np.full((2, len(model.data.outputs)), np.nan)
        x = model.data.space.from_unit(scattered_points(model.data))
        with one_thread():
            mean, rmse = model.mean_at(x), np.sqrt(np.mean(model.std_at(x) ** 2, axis=0))
        # No model can be believed against many of its own runs. `auto` may be against a few, each of which
        # was put where the others said least.
        auto = model.method == "auto"
        held = self.hold_out(quick=True) if auto else self.held_out
        squares = np.ma.masked_invalid(held.mean - top.y) ** 2
        weight = len(top) ** 2 / (len(top) ** 2 + MANY_ROWS**2) if auto else 1.0
        rmse = np.fmax(rmse, weight * np.sqrt(squares.mean(0).filled(np.nan)))
        runs = np.array([len(np.unique(top.run[np.isfinite(y)])) for y in top.y.T])
        enough = (runs >= LEAST_RUNS) & ~without_scale(model.data)
        # Runs that all lie short of an onset, or on a plane of symmetry, hardly vary.
        spreads = np.maximum(np.nanstd(top.y, axis=0), 0.5 * mean.std(0))
        return np.where(enough, [rmse / np.where(spreads > 0, spreads, 1.0), rmse], np.nan)

    @cached_property
    def field_errors(self) -> list[tuple[float, float]]:
        data = self.model.data
        return [
            expected_errors(data, *pair) for pair in zip(data.fields, self.model.field_models, strict=True)
        ]

    @cached_property
    def assessments(self) -> Assessments:
        model, data, found = self.model, self.model.data, Assessments()
        *cheap, top = (
            replace(runs, x=data.space.to_unit(runs.x)) for runs in (*data.levels[:-1], self._believed)
        )
        helped = self.held_out.mean
        alone = self.refitted(data.levels[-1:]).held_out.mean if len(top) and any(map(len, cheap)) else helped
        without = self._without_each_level(alone)
        with one_thread():
            for at, name in enumerate(data.outputs):
                known = np.isfinite(top.y[:, at])
                below = {level: runs.output(at) for level, runs in zip(data.level_names, cheap, strict=False)}
                held = {level: mean[known, at] for level, mean in without.items()}
                found[name] = assess_output(
                    below,
                    top.output(at),
                    helped[known, at],
                    alone[known, at],
                    held,
                    *self.errors[:, at].tolist(),
                )
                findings = model.predictor.diagnostics(at)
                shares = {data.earlier[place].name: share for place, share in findings.campaigns.items()}
                order = findings.order if count_meshes(data, at) >= LEAST_MESHES else np.nan
                found[name] = replace(found[name], order=order, campaigns=shares)
            for field, fitted, errors in zip(data.fields, model.field_models, self.field_errors, strict=True):
                found[field.name] = assess_field(data, field, fitted, errors, model.method, model.seed)
        found.notes = model.notes
        return found

    def _without_each_level(self, alone: Array) -> dict[str, Array]:
        """The held-out predictions, for each cheap level that is left out. `alone` are those with none."""
        data = self.model.data
        given = [at for at, runs in enumerate(data.levels[:-1]) if len(runs)]
        return {
            data.level_names[at]: self.refitted(data.levels[:at] + data.levels[at + 1 :]).held_out.mean
            if len(given) > 1 and len(data.levels[-1])
            else alone
            for at in given
        }

    def learning_curve(self) -> tuple[Indices, Array]:
        *cheap, top = self.model.data.levels
        runs = np.unique(top.run)
        if len(np.unique(top.round)) == 1:  # The order of a file's rows is no history, and is often sorted.
            runs = np.random.default_rng(self.model.seed).permutation(runs)
        firsts = (top[np.isin(top.run, runs[:count])] for count in _curve_counts(len(runs)))
        earlier = [self.refitted([*cheap, first]) for first in firsts if np.isfinite(first.y).any(0).all()]
        counts = [len(np.unique(each.model.data.levels[-1].run)) for each in [*earlier, self]]
        return np.array(counts), np.array([each.errors[0] for each in [*earlier, self]])

    @cached_property
    def _believed(self) -> Runs:
        """The expensive runs without the outliers, and with near twins counted as one run."""
        top = self.model.data.levels[-1]
        return replace(top, y=np.where(self.outliers, np.nan, top.y), run=held_together(self.model.data))


def _curve_counts(runs: int) -> list[int]:
    """A quarter and a half of the runs. Each count costs a fit."""
    counts = {max(round(runs / part), LEAST_RUNS + 1) for part in (4, 2)}
    return sorted(count for count in counts if count < runs)
