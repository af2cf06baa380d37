"""Choosing runs, making them and keeping them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lofty.errors import DataError, LoftyError
from lofty.io.writing import write_csv
from lofty.names import listed
from lofty.optimization.goal import Settings, Texts
from lofty.solvers.job import AnySolver
from lofty.study import tables
from lofty.study.asked import asked_points, checked_candidates, checked_fix
from lofty.study.earlier import read_campaigns
from lofty.study.intake.fields import add_fields
from lofty.study.intake.telling import Told
from lofty.study.plan.acquisition import Acquisition
from lofty.study.plan.context import Context
from lofty.study.plan.fitter import Fitter
from lofty.study.plan.level import Level
from lofty.study.plan.pacing import planner_for
from lofty.study.plan.planner import Planner
from lofty.study.plan.replanner import Replanner
from lofty.study.plan.robust import RobustSummary
from lofty.study.plan.summary import SearchSummary
from lofty.study.run.checks import checked_solvers
from lofty.study.run.dispatch import Dispatch
from lofty.study.run.loop import Loop, Room
from lofty.study.run.progress import following
from lofty.study.spec import arguments
from lofty.study.spec.changes import declare, in_order_of, needs_new_solvers, override, update
from lofty.study.spec.costs import Amount
from lofty.study.spec.spec import Spec
from lofty.study.spec.values import whole
from lofty.study.store.database import Store
from lofty.study.store.folder import Pace, driving, update_copy
from lofty.study.store.state import State
from lofty.surrogate.model import Surrogate

if TYPE_CHECKING:
    import pandas as pd


class Study:
    """Says where to run next, and learns from the results."""

    __doc__ = f"{__doc__}\n\n{arguments.described()}"
    __signature__ = arguments.SIGNATURE

    def __init__(self, *args: Any, earlier: Any = None, **settings: Any) -> None:
        spec, path = arguments.spec_and_path(args, settings)
        if campaigns := read_campaigns(earlier, study=path):
            spec = spec.changed(earlier=campaigns)
        state = State() if path is None else Store(path, create=True)
        # A study that is only opened again is not written to.
        with state.editing() if campaigns else contextlib.nullcontext():
            declare(state, spec)
            tables.check_campaigns(spec, state)
        self._attach(state)

    @classmethod
    def of(cls, state: State) -> Self:
        """The study in a `state`. Nothing is written, so its folder may be read-only."""
        study = cls.__new__(cls)
        study._attach(state)
        return study

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Carry on with the study in the folder `path`."""
        store = Store(Path(path).expanduser())
        with store.parsing():
            study = cls.of(store)
            tables.check_numbers(study.spec, store.records.values())
        return study

    def _attach(self, state: State) -> None:
        self.state = state
        self.path = state.folder
        self._opened_with = Spec.of(state.notes.definition)
        self._spec = repr(state.notes.definition), self._opened_with
        self._fitted: tuple[Spec, Fitter] | None = None
        self._summary: tuple[Spec, int, SearchSummary] | None = None

    @property
    def spec(self) -> Spec:
        """The stored settings, which any other holder of the study may have changed.

        Inputs, choices and outputs keep the order that they had for this holder, whose arrays rely on it.
        """
        stored = self.state.notes.definition
        if self._spec[0] != repr(stored):
            self._spec = repr(stored), Spec.of(in_order_of(self._spec[1], stored))
        return self._spec[1]

    @property
    def _fitter(self) -> Fitter:
        spec = self.spec
        if not self._fitted or self._fitted[0] is not spec:
            reusable = self._fitted[1] if self._fitted and self._fitted[0].gives_same_model(spec) else None
            self._fitted = spec, reusable or Fitter(spec, self.state)
        return self._fitted[1]

    def set_goal(
        self,
        minimize: Texts = None,
        maximize: Texts = None,
        subject_to: Texts = None,
        fix: Settings | None = None,
        conditions: Mapping[str, Settings] | None = None,
        uncertain: Mapping[str, Any] | None = None,
        tolerances: Mapping[str, float] | None = None,
    ) -> None:
        """Spend the runs from now on in finding the best design or, with no arguments, on accuracy.

        Args:
            minimize: An objective, such as `"CD"`, or a list. Two or three in all give a Pareto front.
            maximize: Likewise, such as `"CL / CD"`.
            subject_to: Constraints on inputs and outputs, such as `["CL >= 0.6"]`.
            fix: Inputs to hold, as in `{"Re": 5e5}`.
            conditions: Flight conditions, as for `optimize`. A design is run at each of them.
            uncertain: Distributions of inputs, over which goals such as `"mean(CD)"` run, as for `optimize`.
            tolerances: The standard deviations of normal errors in inputs, over which they run too.
        """
        goal: dict[str, Any] = {"minimize": minimize, "maximize": maximize, "subject_to": subject_to}
        goal |= {"fix": fix, "conditions": conditions, "uncertain": uncertain, "tolerances": tolerances}
        with self.state.editing():
            override(self.state, self.spec.changed(goal=goal), "goal")
        self.save_model()

    def ask(
        self,
        count: int = 1,
        level: str | None = None,
        candidates: Any = None,
        fix: Mapping[str, float | str] | None = None,
    ) -> Any:
        """The next points, which are now pending.

        Args:
            count: How many.
            level: By default the most expensive.
            candidates: Points, (rows, inputs). If given, the answer is distinct rows of them.
            fix: Inputs to hold, as in `{"flap": 10}`.

        Returns:
            (count, inputs), or a DataFrame if an input is a choice. A swept input is NaN, and the
            result's `attrs["sweep"]` has its bounds.
        """

        def plan() -> Any:
            spec = self.spec
            name = spec.level(level)
            rows = None if candidates is None else checked_candidates(candidates, spec, name)
            where = Level(spec, self.state, name, checked_fix(fix or {}, spec, name))
            chosen = Acquisition(where, self._fitter).choose(whole(count, "The number of points"), rows)
            self.state.plan(name, spec.named(name, chosen), "hand", new_round=name == spec.top)
            return asked_points(spec, name, chosen)

        points = self.state.consistently(plan)
        self.save_table()
        return points

    def tell(self, X: Any, Y: Any = None, level: str | None = None) -> int:
        """Add results, and return how many runs were news.

        Args:
            X: The points, (rows, inputs); or, without `Y`, a whole table or the path of one.
            Y: Their outputs, (rows, outputs). A row of NaN, or one that `fit` would skip, is a failed run.
            level: By default the one that each row names in a column `level`, or else the most expensive.
        """

        def enter() -> int:
            units = self.state.notes.all_units()
            told = Told.read(self.spec, X if Y is None else (X, Y), level, "hand", units, self.state)
            return told.enter(self.spec, self.state)

        news = self.state.consistently(enter)
        self.save()
        return news

    def run(
        self,
        solvers: Mapping[str, AnySolver] | AnySolver,
        runs: Mapping[str, int] | int | None = None,
        batch: int = 2,
        executor: Executor | None = None,
        *,
        costs: Mapping[str, Amount] | None = None,
        budget: Amount | None = None,
        jobs: int | None = None,
        target: float | None = None,
        max_failures: int | None = None,
        once: bool = False,
        progress: bool = False,
        on_round: Callable[[Study], object] | None = None,
    ) -> Self:
        """Run each level's solver until its budget is spent, or every output's error is within `target`.

        Args:
            solvers: By level, a `Solver`, or a function from a dict of inputs to a dict of outputs. One
                by itself is the most expensive level's.
            runs: Each level's budget of successful runs.
            batch: How many expensive runs are chosen at a time.
            executor: Where Python solvers run. By default they run here, one by one.
            costs: The cost of a run at each level, in the units of `budget`.
            budget: A total within which lofty chooses the level of each run. A time, such as "200 h", is
                measured and needs no `costs`.
            jobs: How many runs are made at a time. An executor sets it to its number of workers.
            target: The error at which to stop, as a share of each output's standard deviation.
            max_failures: So many failed runs at one level end the study. By default it is that level's
                budget, and at least 10.
            once: Start long runs, and leave them to a later call.
            progress: Show the runs as they finish.
            on_round: It is called with the study whenever expensive results have come in.
        """
        if target is not None and not target > 0:
            raise DataError(
                f"target is an error to reach, such as 0.05, so it must be above 0, not {target}."
            )
        if once and not self.path:
            raise DataError("once=True leaves runs to a later call, so the study needs a path.")
        batch = whole(batch, "batch")
        jobs = None if jobs is None else whole(jobs, "jobs")
        state = self.state
        with contextlib.ExitStack() as stack:
            if self.path:
                stack.enter_context(driving(self.path))
            with state.editing():
                if needs_new_solvers(self._opened_with, self.spec):
                    raise LoftyError(
                        "The study's inputs, outputs or levels were changed since it was opened here. Open "
                        "it again, and run it with solvers that suit them."
                    )
                spec = self.spec.budgeted(runs, costs, budget)
                ordered = checked_solvers(solvers, spec, state)
                update(state, spec, "runs", "costs", "budget")
            totals = {level: spec.runs.get(level) for level in ordered}
            show = stack.enter_context(following(state, totals)) if progress else lambda: None
            save_table = Pace(self.save_table, lambda: state.version)
            save_model = Pace(self.save_model, self._ended, allowance=2.0)
            reported = {self._ended()}

            def before_round(room: Room) -> None:
                with state.assuming(None):  # The user's function may itself change the settings.
                    if room.idle:  # Otherwise a worker is waiting, and it is saved in a quiet moment.
                        save_model()
                    if on_round and self._ended() not in reported and self.has_model:
                        reported.add(self._ended())
                        on_round(self)

            def planner(spec: Spec) -> Planner:
                settings = (ordered, batch, target, max_failures, before_round)
                return planner_for(spec)(spec, state, self._fitter, *settings)

            plan = Replanner(state, lambda: self.spec, planner)
            dispatch = Dispatch(spec, state, ordered, batch, jobs, executor)
            try:
                add_fields(dispatch)
                pending = plan.resume(excuse=not once)
                stop = Loop(dispatch, plan, [show, save_table], [save_model], once).run(pending)
            except BaseException:
                with contextlib.suppress(LoftyError):
                    self.save_table()
                raise
            self.save()
        if stop:
            raise LoftyError(stop)
        return self

    @property
    def model(self) -> Surrogate:
        """The model of all that was told. It is fitted when it is asked for."""
        self.state.refresh()
        return self._fitter.model()

    @property
    def has_model(self) -> bool:
        """Whether every output has an expensive result, or else one on another mesh or from a campaign."""
        self.state.refresh()
        return self._fitter.has_model

    def best(self) -> pd.DataFrame:
        """The best feasible expensive run, or those on the front, as in runs.csv.

        With flight conditions there is a row for each. `attrs["optimum"]` is the model's own optimum, by
        name, and `attrs["gain"]` how much more there may be to gain. Either is None if it is not known.
        A sweep is interpolated between its rows. If the results scatter, runs are judged by the model, and
        `attrs["estimate"]` has its values for the best. Otherwise that is None.
        No run shows a statistic such as `mean(CD)`, so for such a goal this is the model's design.

        Raises:
            Infeasible: If no expensive run meets the constraints. The message gives the nearest.
        """
        self.state.refresh()
        if not self.spec.goal:
            raise DataError("The study has no goal, so no run is best. Give it one, as in minimize='CD'.")
        summary = self.standing()
        best = summary.best()
        single = len(self.spec.goal.objectives) == 1
        optimum = (summary.optima[0] if single else summary.optima) if summary.optima else None
        estimate = summary.estimates[0] if single and summary.estimates else summary.estimates
        best.attrs = {"optimum": optimum, "gain": summary.gain, "estimate": estimate}
        return best

    def standing(self) -> SearchSummary:
        """How the study stands towards its goal, and which level is worth running next."""
        key = self.spec, self.state.version
        if not self._summary or self._summary[0] is not key[0] or self._summary[1] != key[1]:
            top = Level(self.spec, self.state, self.spec.top)
            kind = RobustSummary if self.spec.goal and self.spec.goal.is_robust else SearchSummary
            self._summary = *key, kind(Context(top, self._fitter, shrunk=False))
        return self._summary[2]

    def table(self) -> pd.DataFrame:
        """Every run, as in runs.csv."""
        self.state.refresh()
        return tables.frame(self.spec, self.state.records.values())

    def save(self) -> None:
        """Bring runs.csv and model.npz up to date, if the study has a folder."""
        self.save_table()
        self.save_model()

    def save_table(self) -> bool:
        """Returns whether runs.csv is up to date."""
        if not self.path:
            return True
        return update_copy(self.path / "runs.csv", lambda path: write_csv(self.table(), path))

    def save_model(self) -> bool:
        """Returns whether model.npz is up to date. What `lofty status` says of it is stored too."""
        return not self.path or self.state.consistently(partial(self._save_model, self.path / "model.npz"))

    def _save_model(self, path: Path) -> bool:
        if (findings := self.standing().lines()) != self.state.notes.findings:
            with self.state.editing():
                self.state.notes.findings = findings
        if not self.has_model:
            return update_copy(path, lambda path: path.unlink(missing_ok=True))
        model = self.model
        spent = self.state.count(self.spec.top, "ok")
        errors = {name: float(error) for name, error in model.errors().items() if np.isfinite(error)}
        remarks = [*model.data.notes, *model.notes]
        with self.state.editing():
            notes = self.state.notes
            earlier = [entry for entry in notes.history if entry[0] < spent]
            notes.history = [*earlier, (spent, errors)] if errors else earlier
            notes.remarks = remarks
        return update_copy(path, model.save)

    def _ended(self) -> int:
        return self.state.count(self.spec.top, "ok", "failed")

    def __repr__(self) -> str:
        spec = self.spec
        runs = ", ".join(f"{self.state.count(level, 'ok')} {level}" for level in spec.levels)
        return f"Study of {listed(spec.outputs)} over {listed(spec.space.names)} (runs: {runs})"
