"""Choosing runs, making them and keeping them."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lofty.data.points import named_columns, points_in, shown_points
from lofty.errors import DataError, LoftyError
from lofty.fields.tables import Declared
from lofty.io.writing import write_csv
from lofty.names import listed
from lofty.optimization.goal import Settings, Texts
from lofty.solvers.job import AnySolver
from lofty.space.space import Bounds
from lofty.study import tables
from lofty.study.intake.fields import add_fields
from lofty.study.intake.telling import Told
from lofty.study.plan.acquisition import Acquisition
from lofty.study.plan.fitter import Fitter
from lofty.study.plan.foresight import Foresight
from lofty.study.plan.level import Level
from lofty.study.plan.pacing import planner_for
from lofty.study.plan.standing import Standing
from lofty.study.run.checks import check_budget, check_solver, checked_fix
from lofty.study.run.dispatch import Dispatch
from lofty.study.run.loop import Loop, Room
from lofty.study.run.progress import following
from lofty.study.spec.changes import check_continues, renumber_choices
from lofty.study.spec.costs import Amount
from lofty.study.spec.spec import Spec, Sweeps, whole
from lofty.study.store.database import Store
from lofty.study.store.folder import Pace, driving, update_copy
from lofty.study.store.state import State
from lofty.surrogate.model import Surrogate

if TYPE_CHECKING:
    import pandas as pd


class Study:
    """Says where to run next, and learns from the results.

    Args:
        bounds: The inputs, as for `fit`.
        outputs: Their names. One is a field if its solver gives a `Field` for it.
        levels: Their names, cheapest first.
        runs: Each level's budget of successful runs, as in `{"low": 100, "high": 15}`.
        initial: The size of the first expensive batch. By default it is 5, or 3 with a goal.
        constraints: Inequalities on the inputs, or linear equalities. No run is made outside them.
        method, seed, options, symmetry, limits: As for `fit`.
        path: A folder in which every run is stored. The study carries on from what is there.
        sweep: The inputs that one run covers by itself, for all levels or in a dict by level.
        fields: As for `fit`. A field that is named here may come from tables, and cheap levels may lack it.
        minimize, maximize, subject_to, fix, conditions: A goal, as for `set_goal`.
        costs, budget: As for `run`.
    """

    def __init__(
        self,
        bounds: Bounds,
        outputs: Sequence[str],
        levels: Sequence[str] = ("low", "high"),
        runs: Mapping[str, int] | int | None = None,
        initial: int | None = None,
        constraints: Sequence[str] = (),
        method: str = "auto",
        seed: int = 0,
        options: object = None,
        path: str | os.PathLike[str] | None = None,
        sweep: Sweeps = (),
        fields: Declared = None,
        symmetry: Mapping[str, Sequence[str]] | None = None,
        limits: Mapping[str, Sequence[float | None]] | None = None,
        *,
        minimize: Texts = None,
        maximize: Texts = None,
        subject_to: Texts = None,
        fix: Settings | None = None,
        conditions: Mapping[str, Settings] | None = None,
        costs: Mapping[str, Amount] | None = None,
        budget: Amount | None = None,
    ) -> None:
        goal = {"minimize": minimize, "maximize": maximize, "subject_to": subject_to}
        spec = Spec.checked(
            bounds,
            outputs,
            levels,
            runs,
            initial,
            constraints,
            method,
            seed,
            options,
            sweep,
            fields,
            symmetry,
            limits,
            goal | {"fix": fix, "conditions": conditions},
            costs,
            budget,
        )
        self._attach(spec, State() if path is None else Store(Path(path).expanduser(), create=True))
        self.define(spec)

    @classmethod
    def of(cls, spec: Spec, state: State) -> Self:
        """The study of a `spec` and a `state`. Nothing is written, so the folder may be read-only."""
        study = cls.__new__(cls)
        study._attach(spec, state)
        return study

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Carry on with the study in the folder `path`."""
        store = Store(Path(path).expanduser())
        with store.parsing():
            spec = Spec.from_stored(store.notes.definition)
            tables.check_numbers(spec, store.records.values())
        return cls.of(spec, store)

    def _attach(self, spec: Spec, state: State) -> None:
        self.spec, self.state, self.path = spec, state, state.folder
        self._fitter = Fitter(spec, state)
        self._standing: tuple[Spec, int, Standing] | None = None

    def define(self, spec: Spec) -> None:
        """Store the spec, unless the runs would mean nothing under it."""
        if json.dumps(stored := spec.stored()) != json.dumps(self.state.notes.definition):
            with self.state.editing():
                check_continues(spec, self.state)
                renumber_choices(spec, self.state)
                self.state.notes.definition = stored
        self.spec = spec

    def set_goal(
        self,
        minimize: Texts = None,
        maximize: Texts = None,
        subject_to: Texts = None,
        fix: Settings | None = None,
        conditions: Mapping[str, Settings] | None = None,
    ) -> None:
        """Spend the runs from now on in finding the best design or, with no arguments, on accuracy.

        Args:
            minimize: An objective, such as `"CD"`, or a list. Two or three in all give a Pareto front.
            maximize: Likewise, such as `"CL / CD"`.
            subject_to: Constraints on inputs and outputs, such as `["CL >= 0.6"]`.
            fix: Inputs to hold, as in `{"Re": 5e5}`.
            conditions: Flight conditions, as for `optimize`. A design is run at each of them.
        """
        goal = {"minimize": minimize, "maximize": maximize, "subject_to": subject_to}
        self.state.refresh()
        self.define(self.spec.aiming(goal | {"fix": fix, "conditions": conditions}))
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
            (count, inputs), with NaN for swept inputs. A DataFrame if an input is a choice.
        """
        level = self.spec.level(level)
        space = self.spec.space
        names, given = space.names, self.spec.given(level)
        if candidates is not None:
            named = named_columns(candidates) is not None or given == names
            whole_rows = not named and np.shape(candidates)[-1] == len(names)
            candidates = np.asarray(candidates)[..., np.isin(names, given)] if whole_rows else candidates
            candidates = points_in(candidates, space.only(given), "candidates")
        self.state.refresh()
        held = checked_fix(fix or {}, self.spec, level)
        acquisition = Acquisition(Level(self.spec, self.state, level, held), self._fitter)
        chosen = acquisition.choose(whole(count, "The number of points"), candidates)
        points = self.spec.named(level, chosen)
        records = self.state.plan(level, points, "hand", new_round=level == self.spec.top)
        self.save_table()
        return shown_points(tables.columns((record.point for record in records), names), space)

    def tell(self, X: Any, Y: Any = None, level: str | None = None) -> int:
        """Add results, and return how many runs were news.

        Args:
            X: The points, (rows, inputs); or, without `Y`, a whole table or the path of one.
            Y: Their outputs, (rows, outputs). A row of NaN, or one that `fit` would skip, is a failed run.
            level: By default the one that each row names in a column `level`, or else the most expensive.
        """
        self.state.refresh()
        told = Told.read(self.spec, X if Y is None else (X, Y), level, "hand", self.state.notes.all_units())
        news = told.enter(self.spec, self.state)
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
        spec = self.spec
        named = solvers if isinstance(solvers, Mapping) else {spec.top: solvers}
        ordered = dict(sorted(named.items(), key=lambda pair: spec.levels.index(spec.level(pair[0]))))
        spec = spec.budgeted(runs, costs, budget)
        for level, solver in ordered.items():
            check_solver(level, solver, spec)
        check_budget(spec, ordered, self.state)
        if target is not None and not target > 0:
            raise DataError(
                f"target is an error to reach, such as 0.05, so it must be above 0, not {target}."
            )
        if once and not self.path:
            raise DataError("once=True leaves runs to a later call, so the study needs a path.")
        batch, jobs = whole(batch, "batch"), None if jobs is None else whole(jobs, "jobs")
        with contextlib.ExitStack() as stack:
            if self.path:
                stack.enter_context(driving(self.path))
            self.define(spec)
            state, budgets = self.state, {level: spec.budgets.get(level) for level in ordered}
            show = stack.enter_context(following(state, budgets)) if progress else lambda: None
            save_table = Pace(self.save_table, lambda: state.version)
            save_model, reported = Pace(self.save_model, self._ended, allowance=2.0), {self._ended()}

            def before_round(room: Room) -> None:
                if room.idle:  # Otherwise a worker is waiting, and it is saved in a quiet moment.
                    save_model()
                if on_round and self._ended() not in reported and self.has_model:
                    reported.add(self._ended())
                    on_round(self)

            planner = planner_for(spec)(
                spec, state, self._fitter, ordered, batch, target, max_failures, before_round
            )
            dispatch = Dispatch(spec, state, ordered, batch, jobs, executor)
            try:
                add_fields(dispatch)
                pending = planner.resume(excuse=not once)
                stop = Loop(dispatch, planner, [show, save_table], [save_model], once).run(pending)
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
        """Whether every output has an expensive result."""
        return self._fitter.has_model

    def best(self) -> pd.DataFrame:
        """The best feasible expensive run, or those on the front, as in runs.csv.

        With flight conditions there is a row for each. `attrs["optimum"]` is the model's own optimum, by
        name, and `attrs["gain"]` how much more there may be to gain. Either is None if it is not known.

        Raises:
            Infeasible: If no expensive run meets the constraints. The message gives the nearest.
        """
        if not self.spec.goal:
            raise DataError("The study has no goal, so no run is best. Give it one, as in minimize='CD'.")
        self.state.refresh()
        standing = self.standing()
        best, single = standing.best(), len(self.spec.goal.objectives) == 1
        optimum = (standing.optima[0] if single else standing.optima) if standing.optima else None
        best.attrs = {"optimum": optimum, "gain": standing.gain}
        return best

    def standing(self) -> Standing:
        """How the study stands towards its goal, and which level is worth running next."""
        key = self.spec, self.state.version
        if not self._standing or self._standing[0] is not key[0] or self._standing[1] != key[1]:
            top = Level(self.spec, self.state, self.spec.top)
            self._standing = *key, Standing(Foresight(top, self._fitter, tempered=False))
        return self._standing[2]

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
        if not self.path:
            return True
        if (findings := self.standing().lines()) != self.state.notes.findings:
            with self.state.editing():
                self.state.notes.findings = findings
        if not self.has_model:
            return update_copy(self.path / "model.npz", lambda path: path.unlink(missing_ok=True))
        model, spent = self.model, self.state.count(self.spec.top, "ok")
        errors = {name: float(error) for name, error in model.errors().items() if np.isfinite(error)}
        remarks = list(model.notes)
        with self.state.editing():
            notes = self.state.notes
            earlier = [entry for entry in notes.history if entry[0] < spent]
            notes.history, notes.remarks = [*earlier, (spent, errors)] if errors else earlier, remarks
        return update_copy(self.path / "model.npz", model.save)

    def _ended(self) -> int:
        return self.state.count(self.spec.top, "ok", "failed")

    def __repr__(self) -> str:
        spec = self.spec
        runs = ", ".join(f"{self.state.count(level, 'ok')} {level}" for level in spec.levels)
        return f"Study of {listed(spec.outputs)} over {listed(spec.space.names)} (runs: {runs})"
