"""The study file, and one clear message for each mistake in it.

Its keys are the settings of a `Spec`, and those declared here, which say how the runs are made.
"""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from lofty.errors import DataError
from lofty.fields.tables import declared_fields
from lofty.names import listed, suggestion
from lofty.study.spec.spec import PerLevel, Spec
from lofty.study.spec.values import GOAL_KEYS

LARGEST_BYTES = 1_000_000
_EXCESSES = {
    "a number of over 100 digits": r"\b(0x[\da-fA-F_]{101}|(0[ob])?\d[\d_]{100})",
    "a key of over 16 parts": r"""(\.[ \t]*+([\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""",
}
"""Python cannot convert a huge number, and tomllib's time and memory grow as the square of a key's parts."""
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
Text = Annotated[str, Field(pattern=r"^[^\x00]+$")]

PER_LEVEL = {
    mark.key: name
    for name, field in Spec.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, PerLevel)
}
"""By their keys in a level's table, the settings that are given there."""
AT_THE_TOP = tuple(name for name in Spec.model_fields if name not in ("space", "levels", *PER_LEVEL.values()))

EXAMPLES = {
    "command": '["sh", "run.sh", "{alpha}"]',
    "python": '"models.py:panel"',
    "timeout": "7200 (seconds)",
    "target": "0.05",
    "columns": '{ CM = "CMz" }',
    "converged": "{ window = 50, tolerance = 1e-3 }, or false",
    "queue": '{ kind = "slurm", cores = 32 }',
    "options": "{ panels = 200 }",
}


class _TomlTable(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="allow")
    settings: ClassVar[tuple[str, ...]] = ()
    """Its further keys, which the `Spec` checks."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, keys: Any) -> Any:
        known = dict.fromkeys([*cls.settings, *cls.model_fields])
        for key in keys if isinstance(keys, dict) else ():
            if key not in known:
                advice = _misplaced(key) or suggestion(key, known) or f" The keys here are: {listed(known)}."
                raise ValueError(f"{key} is no key of lofty's here.{advice}")
        return keys


class ConvergedTable(_TomlTable):
    window: Annotated[int, Field(ge=2)] = 50
    tolerance: Positive = 1e-3


class QueueTable(_TomlTable):
    kind: Literal["slurm", "pbs", "lsf"]
    cores: Count = 1
    nodes: Count = 1
    partition: Text | None = None
    account: Text | None = None
    jobs: Count | None = None
    options: dict[str, str | int | bool] = {}


class FieldTable(_TomlTable):
    file: Text
    column: Text | None = None
    coords: list[Text] = []


class ColumnTable(_TomlTable):
    column: Text | None = None
    file: Text | None = None
    rows: list[str] = []
    adjoint: Literal["discrete", "continuous"] = "discrete"


class LevelTable(_TomlTable):
    settings = tuple(PER_LEVEL)

    table: Text | None = None
    python: Text | None = None
    options: dict[str, Any] = {}
    command: Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(min_length=1)] | None = None
    template: Text | None = None
    results: Annotated[list[Text], Field(min_length=1)] = ["results.json"]
    columns: dict[str, ColumnTable] = {}
    converged: ConvergedTable | None = ConvergedTable()
    timeout: Positive | None = None
    queue: QueueTable | None = None
    fields: dict[str, FieldTable] = {}

    @property
    def result_files(self) -> list[str]:
        return [*self.results, *(place.file for place in self.columns.values() if place.file)]

    @field_validator("results", mode="before")
    @classmethod
    def _one_or_more(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files

    @field_validator("columns", mode="before")
    @classmethod
    def _places(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            return columns
        return {name: {"column": keys} if isinstance(keys, str) else keys for name, keys in columns.items()}

    @field_serializer("results")
    def _short_results(self, files: list[str]) -> Any:
        """A study stores how its results were read, and reads them again if that has changed."""
        return files[0] if len(files) == 1 else files

    @field_serializer("columns")
    def _short_columns(self, columns: dict[str, ColumnTable]) -> Any:
        return {
            name: place.column if place == ColumnTable(column=place.column) else place.model_dump()
            for name, place in columns.items()
        }

    @field_validator("fields", mode="before")
    @classmethod
    def _files(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            raise ValueError('give the file of each, as in fields = { Cp = "surface_flow.csv" }.')
        return {name: {"file": keys} if isinstance(keys, str) else keys for name, keys in fields.items()}

    @field_validator("converged", mode="before")
    @classmethod
    def _switched(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.python and self.command:
            raise ValueError("a level has one solver. Remove either python or command.")
        needs = {"options": ["python"], "timeout": ["python", "command"], "queue": ["python", "command"]}
        needs |= {key: ["command"] for key in ("template", "results", "columns", "converged", "fields")}
        for key in sorted(self.model_fields_set & needs.keys()):
            if not self.model_fields_set.intersection(needs[key]):
                raise ValueError(f"{key} goes with {' or '.join(needs[key])}. Add that, or remove {key}.")
        files = [("results", file) for file in self.result_files]
        for key, file in [*files, *((f"fields.{name}", keys.file) for name, keys in self.fields.items())]:
            if Path(file).is_absolute() or ".." in Path(file).parts or not Path(file).name:
                raise ValueError(
                    f"{key} must name a file inside the run's own folder, where the command runs."
                )
        return self


class StudyFile(_TomlTable):
    settings = AT_THE_TOP

    inputs: Annotated[dict[str, Any], Field(min_length=1)]
    levels: Annotated[dict[str, LevelTable], Field(min_length=1)]
    batch: Count = 2
    target: Positive | None = None
    max_failures: Count | None = None
    earlier: Any = None
    """Paths, which are read only when the study is opened: it may have a copy of one that is gone."""

    @field_validator("earlier")
    @classmethod
    def _paths(cls, given: Any) -> Any:
        campaigns = (
            given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
        )
        for one in campaigns:
            paths = one if isinstance(one, list) else [one]
            if not paths or not all(isinstance(path, str) and path and "\0" not in path for path in paths):
                raise ValueError('give their paths, as in earlier = ["old.npz", ["low.csv", "high.csv"]].')
        return given

    @field_validator("inputs", mode="before")
    @classmethod
    def _spelled_out(cls, inputs: Any) -> Any:
        if not isinstance(inputs, dict):
            raise ValueError("give each input a line under [inputs], as in alpha = [-4, 12].")
        return {name: _input(name, value) for name, value in inputs.items()}

    def spec(self) -> Spec:
        given = dict(self.model_extra or {})
        if "outputs" not in given:
            raise DataError('outputs is missing. For example: outputs = ["CL", "CD"]')
        for key, name in PER_LEVEL.items():
            tables = self.levels.items()
            given[name] = {level: getattr(table, key) for level, table in tables if hasattr(table, key)}
        # A level that names a field's file declares that field.
        named = {name: keys.coords for level in self.levels.values() for name, keys in level.fields.items()}
        given["fields"] = named | declared_fields(given.get("fields"))
        if "goal" in given:
            given["goal"] = _goal(given["goal"])
        spec = Spec.of(given | {"bounds": self.inputs, "levels": list(self.levels)})
        self._check_field_files(spec)
        return spec

    def _check_field_files(self, spec: Spec) -> None:
        for level, table in self.levels.items():
            for name, keys in table.fields.items():
                for swept in (swept for swept in spec.swept(level) if f"{{{swept}" not in keys.file):
                    raise DataError(
                        f"levels.{level}: fields.{name} needs a file for each row of the sweep, as in "
                        f'"cp_{{{swept}}}.csv".'
                    )


def read_study_file(path: Path) -> StudyFile:
    if not path.is_file():
        mend = (
            f"Did you mean {path / 'study.toml'}?"
            if (path / "study.toml").is_file()
            else "`lofty init` writes one."
        )
        raise DataError(f"There is no study file {path}. {mend}")
    if path.stat().st_size > LARGEST_BYTES:
        raise DataError(f"{path} is over 1 MB, so it is no study file. `lofty init` writes one.")
    try:
        return StudyFile.model_validate(tomllib.loads(_text(path)))
    except (UnicodeDecodeError, RecursionError):
        raise DataError(f"{path} is not a study file in UTF-8 text. `lofty init` writes one.") from None
    except tomllib.TOMLDecodeError as error:
        raise DataError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and a number a digit before its point."
        ) from None
    except ValidationError as error:
        raise DataError(f"{path}: {_explained(error.errors()[0])}") from None


def _text(path: Path) -> str:
    text = path.read_text("utf-8-sig")
    for excess, pattern in _EXCESSES.items():
        if found := re.search(pattern, text):
            line = text.count("\n", 0, found.start()) + 1
            raise DataError(f"{path}: line {line} has {excess}, which is lofty's limit. Shorten it.")
    return text


def _input(name: str, value: Any) -> Any:
    """An input as a table, from its bounds alone, from those and a scale, or from its one value."""
    if isinstance(value, dict):
        return value
    ends = value if isinstance(value, list) else [value, value]
    numbers = isinstance(value, list) and not all(isinstance(item, str) for item in value)
    if (advice := _misplaced(name)) and not numbers:
        raise ValueError(f"{name} is taken for an input here.{advice}")
    if len(ends) == 3 and ends[2] in ("log", "linear"):
        return {"bounds": ends[:2], "scale": ends[2]}
    if len(ends) != 2 or not all(type(end) in (int, float) for end in ends):
        raise ValueError(
            f"{name} needs its lower and upper bound, as in {name} = [-4, 12], not {value!r}. To list its "
            'settings, write { values = [2, 3, 4] } or { choices = ["E387", "S1223"] }.'
        )
    return {"bounds": ends}


def _goal(table: Any) -> Any:
    """TOML has no None, so an input that a flight condition leaves free is given as "free"."""
    if not isinstance(table, dict):
        return table
    if not any(table.values()):
        raise DataError('goal: give an objective, as in minimize = "CD" or maximize = "CL / CD".')
    conditions = table.get("conditions")
    for settings in conditions.values() if isinstance(conditions, dict) else ():
        if isinstance(settings, dict):
            settings.update({name: None for name, value in settings.items() if value == "free"})
    return table


def _misplaced(key: str) -> str:
    if key in GOAL_KEYS:
        return " Put it under [goal]."
    at_the_top = key in (*AT_THE_TOP, *StudyFile.model_fields)
    return " Move it to the top of the file, above the first [table]." if at_the_top else ""


def _explained(error: Any) -> str:
    keys = [part for part in error["loc"] if isinstance(part, str)]
    place = ".".join(keys)
    if error["type"] == "value_error":
        return f"{place}: {error['ctx']['error']}".removeprefix(": ")
    example = f" For example: {keys[-1]} = {EXAMPLES[keys[-1]]}" if keys[-1] in EXAMPLES else ""
    if keys[0] == "levels" and len(keys) < 3:
        example = " Give each level a table, cheapest first, as in [levels.low] and [levels.high]."
    if error["type"] == "missing":
        return f"{place} is missing.{example or ' Add it.'}"
    wanted = (
        "should be a table" if error["type"] in ("model_type", "dict_type") else error["msg"].split(" ", 1)[1]
    )
    return f"{place} {wanted.split(' after validation')[0]}, not {error['input']!r:.60}.{example}"
