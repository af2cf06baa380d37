"""The study file: its keys, and one clear message for each mistake in it."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from lofty.data.space import Space
from lofty.errors import DataError

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, keys: Any) -> Any:
        for key in keys if isinstance(keys, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key}. {_advice(key, list(cls.model_fields))}")
        return keys


class LevelTable(_Table):
    runs: Annotated[int, Field(ge=0)] | None = None
    python: str | None = None
    options: dict[str, Any] = {}
    timeout: Positive | None = None
    sweep: list[str] = []


class StudyFile(_Table):
    outputs: Annotated[list[str], Field(min_length=1)]
    inputs: dict[str, Any]
    levels: Annotated[dict[str, LevelTable], Field(min_length=1)]
    method: str = "auto"
    batch: Count = 2
    initial: Count = 5
    seed: int = 0
    constraints: list[str] = []

    @property
    def bounds(self) -> dict[str, Any]:
        return {
            k: [*v["bounds"], v.get("scale", "linear")] if isinstance(v, dict) else v
            for k, v in self.inputs.items()
        }


def _advice(key: str, known: list[str]) -> str:
    near = difflib.get_close_matches(key, known, 1)
    return f"Did you mean {near[0]}?" if near else f"The keys here are: {', '.join(known)}."


def read_study_file(path: Path) -> StudyFile:
    try:
        return StudyFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (ValidationError, tomllib.TOMLDecodeError) as error:
        raise DataError(f"{path}: {error}") from None
