"""The `Predictor` of `auto` and `hk`: a `Response` for each output, as seen from the unit box."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices, Mask
from lofty.data.runs import Runs
from lofty.discrepancy.encoding import Encoding
from lofty.discrepancy.left_out import left_out, nearest
from lofty.discrepancy.outputs import of_cokriging
from lofty.discrepancy.response import EXPENSIVE, UNUSED, Response
from lofty.gp.belief import Belief
from lofty.gp.cokriging import Cokriging
from lofty.gp.complex_step import complex_step
from lofty.gp.draws import Draws
from lofty.gp.predictor import Diagnostics


@dataclass(frozen=True)
class Posterior:
    responses: tuple[Response, ...]
    encoding: Encoding

    def mean(self, x: Array) -> Array:
        columns = self.encoding(x)
        return self._signed([response.mean(columns) for response in self.responses], len(x))

    def gradient(self, x: Array) -> Array:
        return complex_step(self.mean, x)

    def std(self, x: Array, noise: bool = True) -> Array:
        columns = self.encoding(x)
        return _stacked([response.std(columns, noise) for response in self.responses], len(x))

    def estimate(self, x: Array, level: float, noise: bool = True) -> tuple[Array, Array, Array]:
        columns = self.encoding(x)
        return self._ordered(
            (response.estimate(columns, level, noise) for response in self.responses), len(x)
        )

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        shape = len(self.responses), len(x)
        whole = Belief(np.empty(shape), np.empty((*shape, len(x))), np.empty(shape))
        for at, response in enumerate(self.responses):
            one = response.belief(self.encoding(x), levels)
            whole.mean[at] = self.encoding.signs[at] * one.mean[0]
            whole.covariance[at] = one.covariance[0]
            whole.noise[at] = one.noise[0]
        return whole

    def sample(self, x: Array, count: int, rng: np.random.Generator, noise: bool = True) -> Array:
        columns = self.encoding(x)
        return self._signed(
            [response.sample(columns, count, rng, noise) for response in self.responses], count, len(x)
        )

    def draws(self, count: int, rng: np.random.Generator, anchors: Array) -> Draws:
        streams = zip(self.responses, rng.spawn(len(self.responses)), strict=True)
        functions = [response.draws(count, own, self.encoding(anchors)) for response, own in streams]
        return lambda x: self._signed([function(self.encoding(x)) for function in functions], len(x), count)

    def select(self, columns: Sequence[int]) -> Self:
        responses = tuple(self.responses[at] for at in columns)
        return replace(self, responses=responses, encoding=self.encoding.select(list(columns)))

    def level(self, index: int) -> Self | None:
        if any(response.places[index] < 0 for response in self.responses):
            return None
        responses = (
            of_cokriging(
                Cokriging(one.cheap.levels[: one.places[index] + 1]), np.array([EXPENSIVE]), one.mirror, None
            )
            for one in self.responses
        )
        return replace(self, responses=tuple(responses))

    def left_out(self, runs: Runs, seed: int, quick: bool) -> Array | None:
        negative = self.encoding.on_negative_side(runs.x)
        runs = self.encoding.runs(runs)
        held = np.full((len(self.responses), 3, len(runs)), np.nan)
        for at, response in enumerate(self.responses):
            if (own := left_out(response, runs.output(at), np.random.default_rng(seed), quick)) is None:
                return None
            held[at][:, np.isfinite(runs.y[:, at])] = own
            if self.encoding.parities[at] < 0:  # The process saw those rows as their mirror images.
                held[at] = np.where(negative, -held[at, [0, 2, 1]], held[at])
        return np.array(self._ordered(held, len(runs)))

    def outliers(self, level: int, runs: Runs) -> Mask:
        runs = self.encoding.runs(runs)
        found = np.zeros(runs.y.shape, dtype=bool)
        for at, response in enumerate(self.responses):
            if (place := response.places[level]) != UNUSED:
                known = (
                    response.outliers if place == EXPENSIVE else response.cheap.levels[place].outliers.rows
                )
                found[np.isfinite(runs.y[:, at]), at] = nearest(runs.output(at), known) >= 0
        return found

    def derivative_factors(self, level: int, inputs: int) -> Array:
        factors = np.full((len(self.responses), inputs), np.nan)
        for at, response in enumerate(self.responses):
            if (place := response.places[level]) != UNUSED:
                owner = response if place == EXPENSIVE else response.cheap.levels[place]
                factors[at, self.encoding.inputs] = owner.derivative_factors
        return factors

    def at_cell_size(self, size: float) -> Self:
        responses = (
            replace(one, meshes=one.meshes and replace(one.meshes, predicted=size)) for one in self.responses
        )
        return replace(self, responses=tuple(responses))

    def diagnostics(self, output: int) -> Diagnostics:
        response = self.responses[output]
        if isinstance(response.process, Cokriging):
            return Diagnostics()
        hyper, sources = response.process.hyper, response.process.features.sources
        trust = response.mean_weights @ hyper.weights[: len(response.mean_weights), len(sources.cheap) :]
        shares = np.bincount(sources.owners, trust, len(response.campaigns)).tolist()
        found = Diagnostics(dict(zip(response.campaigns, shares, strict=True)))
        if response.meshes:
            order, erratic = np.exp(response.weights @ np.log(hyper.discretisation[:, :2]))
            return replace(found, order=float(order), erratic=float(erratic))
        return found

    def _signed(self, parts: list[Array], *shape: int) -> Array:
        return _stacked(parts, *shape) * self.encoding.signs

    def _ordered(self, estimates: Iterable[Array], count: int) -> tuple[Array, Array, Array]:
        """Where an output's sign is turned back, the ends of its interval change places."""
        parts = [
            one if sign > 0 else -one[[0, 2, 1]]
            for one, sign in zip(estimates, self.encoding.signs, strict=True)
        ]
        stacked = _stacked(parts, 3, count)
        return stacked[0], stacked[1], stacked[2]


def _stacked(parts: list[Array], *shape: int) -> Array:
    """A model of a field alone has no scalar output."""
    return np.concatenate([part[..., None] for part in parts], axis=-1) if parts else np.empty((*shape, 0))
