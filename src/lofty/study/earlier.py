"""What `earlier=` may hold: models, their files, studies and tables, each as its rows by column name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lofty import limits
from lofty.data.points import named_columns
from lofty.data.runs import Dataset
from lofty.errors import DataError
from lofty.names import match
from lofty.rows.campaigns import Earlier
from lofty.rows.sources import opened
from lofty.study.spec.campaigns import restored
from lofty.study.store.database import Store
from lofty.study.store.folder import BESIDE, STORE
from lofty.study.store.state import State
from lofty.surrogate.file import read_data
from lofty.surrogate.model import Surrogate

FORMS = "a model, its file, a study's folder, a table, or a tuple of tables with the cheapest first"


def read_campaigns(given: Any, home: Path | None = None, study: Path | None = None) -> tuple[Earlier, ...]:
    """From a list of campaigns, a dict of them by name, or one alone.

    Paths are taken from `home`. If one is gone, the copy in the folder of the `study` serves.
    """
    campaigns = []
    for name, one in _named(given).items():
        found = _located(one, home) if home else one
        copy = _stored(name, study) if study and _is_gone(found) else None
        campaigns.append(copy or _read(name, found, study))
    return tuple(campaigns)


def _located(given: str | list[str], home: Path) -> Path | list[Path]:
    if isinstance(given, str):
        return home / Path(given).expanduser()
    return [home / Path(path).expanduser() for path in given]


def _is_gone(given: Any) -> bool:
    if _is_levels(given):
        return any(map(_is_gone, given))
    if not _is_path(given):
        return False
    from lofty.io.readers import is_there  # Arrays need no pandas.

    return not is_there(given)


def _stored(name: str, study: Path) -> Earlier | None:
    if not (study / STORE).is_file():
        return None
    store = Store(study, results=False)
    with store.parsing():
        copies = store.notes.definition.get("earlier", ())
        return next((restored(copy) for copy in copies if copy["name"] == name), None)


def _named(given: Any) -> dict[str, Any]:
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


def _read(name: str, given: Any, study: Path | None) -> Earlier:
    own = [(study / part).resolve() for part in ("", *BESIDE)] if study else []
    if _is_path(given) and Path(given).expanduser().resolve() in own:
        raise DataError(f"earlier names {name}, which holds this study's own runs. They would count twice.")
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
        store = Store(path)
        with store.parsing():
            return _of_study(store)
    return read_data(path) if path.suffix.lower() == ".npz" else None


def _of_study(state: State) -> Dataset:
    # A fit that names no study needs no pydantic, which is slow to import.
    from lofty.study import tables
    from lofty.study.spec.spec import Spec

    state.refresh()
    return tables.dataset_of(Spec.of(state.notes.definition), state)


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
    first, second = map(named_columns, given)
    return first is None or second is None or set(match([*map(str, first)], [*map(str, second)])) == {None}
