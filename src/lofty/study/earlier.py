"""What `earlier=` may hold: models, their files, studies and tables, each as its rows by column name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lofty import limits
from lofty.data.points import named_columns
from lofty.data.runs import Dataset
from lofty.errors import DataError
from lofty.names import match
from lofty.rows.campaigns import Earlier
from lofty.rows.sources import opened
from lofty.study.store.folder import STORE
from lofty.study.store.state import State
from lofty.surrogate.file import read_data
from lofty.surrogate.model import Surrogate

FORMS = "a model, its file, a study's folder, a table, or a tuple of tables with the cheapest first"


def read_campaigns(given: Any) -> tuple[Earlier, ...]:
    """From a list of campaigns, a dict of them by name, or one alone."""
    return tuple(read_campaign(name, one) for name, one in named_campaigns(given).items())


def named_campaigns(given: Any) -> dict[str, Any]:
    """A campaign that has no name is called by its path, or else by its place in the list."""
    if isinstance(given, Mapping):
        named = {str(name): one for name, one in given.items()}
    else:
        listing = () if given is None else given if isinstance(given, list | tuple) else [given]
        named = {}
        for number, one in enumerate(listing, 1):
            last = one[-1] if isinstance(one, list | tuple) and one else one
            name = os.fspath(last) if _is_path(last) else f"earlier {number}"
            if name in named:
                raise DataError(f"earlier names {name} twice.")
            named[name] = one
    limits.check(len(named), limits.CAMPAIGNS, "campaigns", "earlier", "Give it those that are most alike.")
    return named


def read_campaign(name: str, given: Any) -> Earlier:
    if (data := _dataset(given)) is not None:
        return Earlier.of(name, data)
    levels = given if _is_levels(given) else [given]
    limits.check(len(levels), limits.LEVELS, "levels", f"The earlier campaign {name}")
    for level in levels:
        if not (_is_path(level) or _is_pair(level) or named_columns(level) is not None):
            raise DataError(f"The earlier campaign {name} must be {FORMS}, not {level!r:.60}.")
    return Earlier(name, tuple(opened(level, name) for level in levels))


def _dataset(given: Any) -> Dataset | None:
    """The runs of a model or a study."""
    if isinstance(given, Surrogate):
        return given.data
    if isinstance(state := getattr(given, "state", None), State):
        return _of_study(state)
    if not _is_path(given):
        return None
    path = Path(given).expanduser()
    if (path / STORE).is_file():
        from lofty.study.store.database import Store

        store = Store(path)
        with store.parsing():
            return _of_study(store)
    return read_data(path) if path.suffix.lower() == ".npz" else None


def _of_study(state: State) -> Dataset:
    # A fit that names no study needs no pydantic, which is slow to import.
    from lofty.study import tables
    from lofty.study.spec.spec import Spec

    state.refresh()
    done = [record for record in state.records.values() if record.status == "ok"]
    return tables.dataset(Spec.of(state.notes.definition), done, state.notes.all_units())


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_levels(given: Any) -> bool:
    if not isinstance(given, tuple | list) or not given or _is_pair(given):
        return False
    return isinstance(given, tuple) or named_columns(given) is None  # A list of dicts is one table's rows.


def _is_pair(given: Any) -> bool:
    """X and Y share no column, where two levels do."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        return False
    if any(_is_path(part) or isinstance(part, tuple) for part in given):
        return False
    names: Sequence[Any] = [named_columns(part) for part in given]
    return any(part is None for part in names) or not any(at is not None for at in _shared(*names))


def _shared(first: Any, second: Any) -> list[int | None]:
    return match([str(name) for name in first], [str(name) for name in second])
