"""The plan of a running study, which follows the settings that any holder of the study gives it."""

from collections.abc import Callable, Collection

from lofty.study.plan.planner import Planner
from lofty.study.run.loop import Plan, Room
from lofty.study.spec.changes import needs_new_solvers
from lofty.study.spec.spec import Spec
from lofty.study.store.state import Record, SettingsChanged, State

OUTDATED = (
    "The study's inputs, outputs or levels were changed while it ran, so no more runs were started with the "
    "old solvers. Those that were under way are stored. Run the study again."
)


class Replanner(Plan):
    """Asks a planner, which is replaced whenever the stored settings are."""

    def __init__(self, state: State, spec: Callable[[], Spec], planner: Callable[[Spec], Planner]) -> None:
        self._state = state
        self._current = spec
        self._planner_for = planner
        self._first = self._seen = spec()
        self._planner = planner(self._first)

    def resume(self, excuse: bool) -> list[Record]:
        """As `Planner.resume`."""
        with self._state.editing():
            return self._planner.resume(excuse) if self._current() is self._seen else []

    def revised(self, under_way: Collection[int]) -> list[Record] | None:
        self._state.refresh()
        if self._current() is self._seen:
            return None
        with self._state.editing():
            return self._revised(under_way)

    def next_runs(self, room: Room) -> list[Record]:
        try:
            with self._state.assuming(self._state.notes.definition):
                return self._planner.next_runs(room) if self._current() is self._seen else []
        except SettingsChanged:
            return []  # The loop asks for `revised` next, which has any runs that were planned so far.

    def reason_to_stop(self, level: str) -> str:
        return OUTDATED if needs_new_solvers(self._first, self._seen) else self._planner.reason_to_stop(level)

    def _revised(self, under_way: Collection[int]) -> list[Record]:
        spec = self._seen = self._current()
        if needs_new_solvers(self._first, spec):
            return []
        # A budget may come from `run`, so whoever changed something else need not have stated it.
        if spec.budget is None and not spec.runs.keys() >= self._planner.solvers.keys():
            before = self._planner.spec
            spec = spec.changed(
                runs=before.runs | spec.runs, budget=before.budget, costs=before.costs.stored()
            )
        self._planner = self._planner_for(spec)
        return self._planner.resume(excuse=False, under_way=under_way)
