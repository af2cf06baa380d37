"""Fit the paper's models, level by level and round by round (Algorithm 1)."""

import hashlib
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array
from lofty.data.runs import Runs
from lofty.errors import NotInstalled
from lofty.gp.kriging import fit_kriging
from lofty.gp.predictor import Predictor
from lofty.networks.evidence import Evidence, typical_size, weigh_source
from lofty.networks.layers import Trained
from lofty.networks.model import HiddenError, NetworkModel
from lofty.networks.options import NetworkOptions

TRANSFER_ODDS = 0.5
"""A source is dropped when the log evidence is this much higher without it."""
LEAST_TO_DROP = 4

Evidences = dict[int | None, Evidence]
"""One output's evidence with each possible source, and with none."""


def fit_transferred(
    levels: Sequence[Runs], options: NetworkOptions, seed: int, previous: Predictor | None
) -> NetworkModel:
    """Methods 2 to 4. Each level's networks are possible sources for the levels above."""
    earlier = previous.trained if isinstance(previous, NetworkModel) else ()
    trainer = _Trainer(options, seed, {trained.key: trained for trained in earlier})
    *cheap, top = (_usable(runs) for runs in levels)
    for runs in filter(len, cheap):
        trainer.train(replace(runs, round=0 * runs.round), expensive=False)
    targets, sources, evidence = zip(*trainer.train(top, expensive=True), strict=True)
    hidden = tuple(trainer.hidden_error(top.output(c), c, source) for c, source in enumerate(sources))
    return NetworkModel(tuple(trainer.trained), targets, sources, evidence, hidden, options.criterion)


def fit_alone(
    levels: Sequence[Runs], options: NetworkOptions, seed: int, previous: Predictor | None
) -> NetworkModel:
    """Method 1: the expensive runs alone."""
    return fit_transferred(levels[-1:], options, seed, previous)


def corrected(model: NetworkModel, runs: Runs) -> NetworkModel:
    """Section 6.3: add kriging of what the network leaves unexplained at the expensive runs."""
    residuals = replace(runs, y=runs.y - model.mean(runs.x))
    outputs = (residuals.output(column) for column in range(runs.y.shape[1]))
    return replace(model, corrections=tuple(fit_kriging(one.x, one.y[:, 0]) for one in outputs))


def _require_jax() -> None:
    for package in ("jax", "optax"):
        if importlib.util.find_spec(package) is None:
            raise NotInstalled(
                f"Training the paper's networks needs {package}, which lofty installs only where JAX has a "
                "wheel. Install jax and optax yourself, or use the method auto or hk."
            )


def _usable(runs: Runs) -> Runs:
    """The rows that have an output. An input that the level lacks sits in the middle of its range."""
    runs = runs[np.flatnonzero(np.isfinite(runs.y).any(axis=1))]
    return replace(runs, x=np.nan_to_num(runs.x, nan=0.5))


def _only(runs: Runs, columns: Sequence[int]) -> Runs:
    """The runs with all other outputs blanked."""
    return _usable(replace(runs, y=np.where(np.isin(np.arange(runs.y.shape[1]), columns), runs.y, np.nan)))


def _likeliest(evidences: Evidences) -> int | None:
    """The guard against negative transfer: the source, or none, that best explains an output."""
    return max(
        evidences, key=lambda source: evidences[source].log_evidence - TRANSFER_ODDS * (source is None)
    )


def _digest(*parts: Array | str) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else repr(part.shape).encode() + part.tobytes())
    return digest.hexdigest()


@dataclass
class _Trainer:
    """The networks trained so far in one fit. JAX is imported only if one is not among the `earlier`."""

    options: NetworkOptions
    seed: int
    earlier: dict[str, Trained]
    trained: list[Trained] = field(default_factory=list)
    training_runs: list[Runs] = field(default_factory=list)
    """What each was trained on."""

    def train(self, runs: Runs, expensive: bool) -> list[tuple[int, int | None, Evidence]]:
        """Train a level's networks. Gives, for each output that it has, its network, source and evidence."""
        if not self.trained and not expensive:
            self._keep(self._from_scratch(runs, expensive), runs)
            return []
        columns = np.flatnonzero(np.isfinite(runs.y).any(axis=0)).tolist()
        evidences = {column: self._evidences(runs.output(column), column) for column in columns}
        sources = {column: _likeliest(evidences[column]) for column in columns}
        targets: dict[int, int] = {}
        for source in sorted({source for source in sources.values() if source is not None}):
            served = [column for column in columns if sources[column] == source]
            own = _only(runs, served)
            targets |= dict.fromkeys(served, self._keep(self._from_source(source, own), own))

        poorly_served = [
            c for c in columns if c not in targets or self._misfits(targets[c], runs, c, evidences[c])
        ]
        if poorly_served:
            own = _only(runs, poorly_served)
            alone = self._keep(self._from_scratch(own, expensive), own)
            for column in poorly_served:
                below = sources[column]
                if below is None or self._beats(alone, targets[column], below, column, evidences[column]):
                    targets[column] = alone
                    sources[column] = None
        return [(targets[c], sources[c], evidences[c][sources[c]]) for c in columns]

    def hidden_error(self, runs: Runs, column: int, source: int | None) -> HiddenError | None:
        """It counts in full if every run is at one of the source's points, and not at all up to half."""
        if source is None:
            return None
        cheap = self.training_runs[source].output(column)
        share = 2 * float(np.mean(KDTree(cheap.x).query(runs.x, distance_upper_bound=1e-3)[0] < np.inf)) - 1
        if share <= 0:
            return None
        y = cheap.y[:, 0]
        return HiddenError(share, weigh_source(cheap.x, y, None, column, typical_size(y, [])))

    def _keep(self, trained: Trained, runs: Runs) -> int:
        self.trained.append(trained)
        self.training_runs.append(runs)
        return len(self.trained) - 1

    def _evidences(self, runs: Runs, column: int) -> Evidences:
        x = runs.x
        y = runs.y[:, 0]
        networks = {index: t.network for index, t in enumerate(self.trained) if t.network.scale[column] > 0}
        unit = typical_size(y, [network.scale[column] for network in networks.values()])
        # The dearest level comes first, and so wins a tie.
        sources = [*reversed(networks), *([None] if not networks or len(y) >= LEAST_TO_DROP else [])]
        return {i: weigh_source(x, y, None if i is None else networks[i], column, unit) for i in sources}

    def _misfits(self, target: int, runs: Runs, column: int, evidences: Evidences) -> bool:
        """Whether a network misses the runs that it saw by more than they are missed, unseen, with no source.

        A frozen layer that learned a straight line can be too stiff to follow a stall.
        """
        if None not in evidences:
            return False
        misses = (self.trained[target].network.mean(runs.x) - runs.y)[:, column]
        return float(np.sqrt(np.nanmean(misses**2))) > evidences[None].left_out_error

    def _beats(self, alone: int, target: int, source: int, column: int, evidences: Evidences) -> bool:
        """Whether the network with no source has the lower expected error, over the source's points."""
        x = self.training_runs[source].x[:: 1 + len(self.training_runs[source]) // 300]
        below = self.trained[source].network.standardised(x)[:, column]
        without, with_source = (
            evidences[source].squared_error(x, below, self.trained[index].network.mean(x)[:, column]).mean()
            for index in (alone, target)
        )
        return bool(without < with_source)

    def _from_scratch(self, runs: Runs, expensive: bool) -> Trained:
        key = _digest(f"{self.seed} {expensive}", runs.x, runs.y)
        if key in self.earlier:
            return self.earlier[key]
        _require_jax()
        from lofty.networks.source import train_alone, train_source

        if expensive:
            return Trained(key, train_alone(runs.x, runs.y, self.seed), np.full(runs.y.shape[1], np.nan))
        return Trained(key, *train_source(runs.x, runs.y, self.seed))

    def _from_source(self, index: int, runs: Runs) -> Trained:
        """Each round retrains from the last round's weights, so the rounds not yet trained are replayed."""
        source = self.trained[index]
        rounds = np.unique(runs.round)
        key = _digest(source.key, repr(self.options.loss))
        last = None
        remaining: list[tuple[str, int]] = []
        for number in rounds:
            new = runs[runs.round == number]
            key = _digest(key, new.x, new.y)
            remaining.append((key, number))
            if key in self.earlier:
                last = self.earlier[key]
                remaining = []
        for key, number in remaining:
            _require_jax()
            from lofty.networks.target import fine_tune

            seen = runs[runs.round <= number]
            network, extras = fine_tune(
                source.network,
                self.training_runs[index].x,
                last,
                seen.x,
                seen.y,
                self.options.loss,
                self.seed,
            )
            last = Trained(key, network, np.full(runs.y.shape[1], np.nan), extras)
        assert last is not None
        return last
