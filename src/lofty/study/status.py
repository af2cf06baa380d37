"""How a study stands, in words. It reads only the store, so that it answers at once."""

import math
import shlex
from collections.abc import Collection, Sequence
from datetime import timedelta
from pathlib import Path

from lofty.names import listed
from lofty.solvers.queues import Ticket, waiting_reason
from lofty.study.spec.costs import Costs
from lofty.study.store.database import Store
from lofty.study.store.state import Notes, Record, State, Status

SHOWN = 10
STATUSES: tuple[Status, ...] = ("failed", "pending", "rejected")


def status(folder: Path) -> str:
    state = Store(folder, results=False)
    with state.parsing():
        listings = (_listed(state, kind) for kind in STATUSES)
        parts = [
            _levels(state),
            _campaigns(state.notes),
            _errors(state.notes),
            "\n".join(state.notes.remarks),
        ]
        parts += ["\n".join([*_spending(state), *state.notes.findings]), *listings]
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n\n".join(filter(None, parts)))


def advice(state: State, solved: Collection[str], targeted: bool, study_file: Path, out: Path) -> str:
    """What is left to do once `lofty run` has done what it can."""
    settings = state.notes.definition
    lines = []
    file = shlex.quote(str(study_file))
    folder = shlex.quote(str(out))
    top = settings["levels"][-1]
    total = settings.get("budget")
    if any(
        r.origin == "solver" and r.status == "pending" and r.level in solved for r in state.records.values()
    ):
        return "Runs are still under way. The same command collects them, and starts the next."
    for level in settings["levels"]:
        done = state.at(level, "ok")
        budget = settings["runs"].get(level)
        options = f"--out {folder}" + ("" if level == top else f" --level {shlex.quote(level)}")
        if state.at(level, "pending"):
            lines.append(f"Level {level} waits for results: lofty tell {file} RESULTS {options}")
        elif level not in solved and len(done) < (1 if budget is None else budget):
            lines.append(f"Level {level} is run by hand. For its next points: lofty ask {file} {options}")
        elif len(done) < (budget or 0) and level == top:
            reached = "The target error was reached within the budget."
            lines.append(
                "The budget is spent."
                if total
                else reached
                if targeted
                else f"Level {level} has no untried point left."
            )
        for name in settings["outputs"]:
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


def _levels(state: State) -> str:
    settings = state.notes.definition
    rows: list[list[object]] = [["level", "ok", "budget", *STATUSES, "solver time"]]
    for level in settings["levels"]:
        done = state.count(level, "ok")
        others = [state.count(level, status) for status in STATUSES]
        seconds = sum(record.seconds or 0 for record in state.at(level))
        spent = f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
        rows.append([level, done, settings["runs"].get(level, "-"), *others, spent])
    return _aligned(rows)


def _campaigns(notes: Notes) -> str:
    names = [campaign["name"] for campaign in notes.definition.get("earlier", ())]
    return f"The model also learns from the earlier campaigns {listed(names)}." if names else ""


def _spending(state: State) -> list[str]:
    settings = state.notes.definition
    costs = Costs.checked(settings.get("costs"), settings.get("budget"), settings["levels"])
    if not costs.budget and not costs.given:
        return []
    of = f" of the budget of {costs.shown(costs.budget)}" if costs.budget else ""
    return [f"The runs so far cost {costs.shown(sum(costs.paid(state).values()))}{of}."]


def _errors(notes: Notes) -> str:
    outputs = notes.definition["outputs"]
    history = notes.history
    if not history:
        return ""
    shown = history[:: -math.ceil(len(history) / SHOWN)][::-1]
    rows = [[runs, *(f"{errors[n]:.3g}" if n in errors else "-" for n in outputs)] for runs, errors in shown]
    title = "Estimated error (RMSE over the output's standard deviation)"
    return f"{title}\n{_aligned([['expensive runs', *outputs], *rows])}"


def _listed(state: State, kind: Status) -> str:
    if not (records := [record for record in state.records.values() if record.status == kind]):
        return ""
    shown = records[:SHOWN] if kind == "pending" else records[-SHOWN:]
    lines = [f"  run {r.run} ({r.level}): {r.reason[:300] or _whereabouts(state, r)}" for r in shown]
    more = [f"  and {len(records) - SHOWN} more, in runs.csv"] * (len(records) > SHOWN)
    return "\n".join([kind.capitalize(), *lines, *more])


def _whereabouts(state: State, record: Record) -> str:
    journal = state.journal(record)
    if record.origin != "solver":
        return "to be run by hand at " + ", ".join(
            f"{name} = {value if isinstance(value, str) else format(value, '.6g')}"
            for name, value in record.point.items()
        )
    if journal.outcome():
        return "over; `lofty run` collects it"
    if ticket := Ticket.read(journal):
        unsent = "not accepted by the queue yet; `lofty run` submits it"
        repeat = f", repeat {ticket.repeats}" if ticket.repeats else ""
        return waiting_reason(journal) or (
            f"submitted ({ticket.kind} {ticket.job_id}{repeat})" if ticket.job_id else unsent
        )
    return (
        "running"
        if journal.is_running()
        else "cut off; `lofty run` repeats it"
        if journal.exists()
        else "not started"
    )


def _aligned(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = ((f"{cell!s:{'>' if at else '<'}{widths[at]}}" for at, cell in enumerate(row)) for row in rows)
    return "\n".join("  ".join(line) for line in lines)
