"""What the best design is, in the user's words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from lofty.answers.distributions import as_text
from lofty.errors import DataError

Settings = Mapping[str, float | str | None]
Texts = str | Sequence[str] | None
MOST_OBJECTIVES = 3


@dataclass(frozen=True)
class Goal:
    """Objectives and constraints, as expressions. A `Problem` checks the names in them."""

    minimize: tuple[str, ...]
    maximize: tuple[str, ...]
    subject_to: tuple[str, ...]
    fix: Settings
    conditions: Mapping[str, Settings]
    uncertain: Mapping[str, Any] = field(default_factory=dict)
    """Distributions, as text where they have a name."""
    tolerances: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        minimize: Texts = None,
        maximize: Texts = None,
        subject_to: Texts = None,
        fix: Settings | None = None,
        conditions: Mapping[str, Settings] | None = None,
        uncertain: Mapping[str, Any] | None = None,
        tolerances: Mapping[str, float] | None = None,
    ) -> Self:
        if not isinstance(conditions or {}, Mapping):
            raise DataError(
                "Give flight conditions by name, as in {'cruise': {'Re': 1e6, 'alpha': None}}, not "
                f"{conditions!r:.60}."
            )
        if isinstance(uncertain, Mapping):
            uncertain = {name: as_text(one) for name, one in uncertain.items()}
        texts = _texts(minimize), _texts(maximize), _texts(subject_to)
        goal = cls(*texts, fix or {}, conditions or {}, uncertain or {}, tolerances or {})
        if not goal.objectives:
            raise DataError(
                "Give an objective, to minimize or to maximize, as in --minimize CD (in Python and the "
                "study file, minimize = 'CD')."
            )
        if len(goal.objectives) > MOST_OBJECTIVES:
            raise DataError(
                f"A front has at most {MOST_OBJECTIVES} objectives, not {len(goal.objectives)}. Add some up "
                "with weights, or make constraints of them."
            )
        return goal

    @property
    def objectives(self) -> tuple[str, ...]:
        return self.minimize + self.maximize

    @property
    def is_robust(self) -> bool:
        return bool(self.uncertain or self.tolerances)

    def __str__(self) -> str:
        aims = [f"least {text}" for text in self.minimize] + [f"greatest {text}" for text in self.maximize]
        return " and ".join(aims) + (f", with {' and '.join(self.subject_to)}" if self.subject_to else "")


def _texts(given: Any) -> tuple[str, ...]:
    """What is no text is kept, for the parser to refuse."""
    return () if given is None else tuple(given) if isinstance(given, list | tuple) else (given,)
