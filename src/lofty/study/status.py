"""How a study stands, in words. It reads only the store, so that it answers at once."""

import math
import shlex
from collections.abc import Collection, Sequence
from datetime import timedelta
from pathlib import Path

from lofty.solvers.job import Trail
from lofty.study.ledger import Ledger, Record, Status
from lofty.study.store import Store

SHOWN = 10
STATUSES: tuple[Status, ...] = ("failed", "pending", "rejected")


def status(folder: Path) -> str:
    store = Store(folder)
    try:
        parts = [_levels(store), _errors(store), *(_listed(store, folder, kind) for kind in STATUSES)]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise store.damaged() from error
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n\n".join(filter(None, parts)))


def advice(ledger: Ledger, solved: Collection[str], study_file: Path, out: Path) -> str:
    """What is left to do once `lofty run` has done what it can."""
    definition, lines = ledger.notes["definition"], []
    file, folder = shlex.quote(str(study_file)), shlex.quote(str(out))
    top = definition["levels"][-1]
    if any(
        r.origin == "solver" and r.status == "pending" and r.level in solved for r in ledger.records.values()
    ):
        return "Runs are still under way. The same command collects them, and starts the next."
    for level in definition["levels"]:
        done, budget = ledger.at(level, "ok"), definition["runs"].get(level)
        options = f"--out {folder}" + ("" if level == top else f" --level {shlex.quote(level)}")
        if ledger.at(level, "pending"):
            lines.append(f"Level {level} waits for results: lofty tell {file} RESULTS {options}")
        elif level not in solved and len(done) < (1 if budget is None else budget):
            lines.append(f"Level {level} is run by hand. For its next points: lofty ask {file} {options}")
        elif len(done) < (budget or 0) and level == top:
            lines.append("The target error was reached within the budget.")
        for name in definition["outputs"]:
            if lacking := sum(all(name not in row for row in record.rows) for record in done):
                more = (
                    " A model needs at least one: raise `runs`."
                    if level == top and lacking == len(done)
                    else ""
                )
                lines.append(f"{lacking} of the {len(done)} runs at level {level} have no {name}.{more}")
    if (out / "model.npz").exists():
        lines.append(f"The model is {out / 'model.npz'}, and its report {out / 'report.html'}.")
    return "\n".join(lines)


def _levels(ledger: Ledger) -> str:
    definition = ledger.notes["definition"]
    rows: list[list[object]] = [["level", "ok", "budget", *STATUSES, "solver time"]]
    for level in definition["levels"]:
        seconds = sum(record.seconds or 0 for record in ledger.at(level))
        spent = f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
        others = (len(ledger.at(level, kind)) for kind in STATUSES)
        rows.append([level, len(ledger.at(level, "ok")), definition["runs"].get(level, "-"), *others, spent])
    return _aligned(rows)


def _errors(ledger: Ledger) -> str:
    outputs, history = ledger.notes["definition"]["outputs"], ledger.notes.get("history", [])
    if not history:
        return ""
    shown = history[:: -math.ceil(len(history) / SHOWN)][::-1]
    rows = [
        [
            entry["runs"],
            *(f"{entry['errors'][name]:.3g}" if name in entry["errors"] else "-" for name in outputs),
        ]
        for entry in shown
    ]
    title = "Estimated error (cross-validated RMSE over the output's standard deviation)"
    return f"{title}\n{_aligned([['expensive runs', *outputs], *rows])}"


def _listed(ledger: Ledger, folder: Path, kind: Status) -> str:
    records = [record for record in ledger.records.values() if record.status == kind]
    if not records:
        return ""
    shown = records[:SHOWN] if kind == "pending" else records[-SHOWN:]
    lines = [f"  run {r.run} ({r.level}): {r.reason[:300] or _whereabouts(r, folder)}" for r in shown]
    more = [f"  and {len(records) - SHOWN} more, in runs.csv"] * (len(records) > SHOWN)
    return "\n".join([kind.capitalize(), *lines, *more])


def _whereabouts(record: Record, folder: Path) -> str:
    trail = Trail(record.folder(folder))
    if record.origin != "solver":
        return "to be run by hand at " + ", ".join(
            f"{name} = {value:.6g}" for name, value in record.point.items()
        )
    if trail.outcome():
        return "over; `lofty run` collects it"
    if trail.file("queue").exists():
        return f"submitted ({trail.file('queue').read_text()})"
    return (
        "running"
        if trail.is_running()
        else "cut off; `lofty run` repeats it"
        if trail.exists()
        else "not started"
    )


def _aligned(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = ((f"{cell!s:{'>' if at else '<'}{widths[at]}}" for at, cell in enumerate(row)) for row in rows)
    return "\n".join("  ".join(line) for line in lines)
