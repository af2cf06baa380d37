"""The JSON file from which a queue's node learns what to run."""

import json
from dataclasses import asdict
from pathlib import Path

from lofty.solvers.command import Command
from lofty.solvers.imported import Imported
from lofty.solvers.job import Job
from lofty.solvers.scripts import require_unchanged


def write_job(job: Job) -> None:
    assert isinstance(job.solver, Command | Imported)
    require_unchanged(job.solver.scripts)
    job.journal.write("job", json.dumps(asdict(job), default=str))


def read_job(path: Path) -> Job | None:
    """None if another release of lofty wrote it."""
    from pydantic import TypeAdapter

    try:
        keys = json.loads(path.read_bytes())
        solver: Command | Imported = TypeAdapter(Command | Imported).validate_python(
            keys["solver"], extra="forbid"
        )
        outputs = tuple(keys["outputs"])
        swept = tuple(keys["swept"])
        return Job(
            solver, keys["point"], outputs, swept, Path(keys["folder"]), keys["key"], tuple(keys["optional"])
        )
    except (ValueError, KeyError):
        return None
