"""The answers for each output, in words: how accurate, did the cheap data help, would more runs pay."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lofty.arrays import Array, Indices
from lofty.gp.validation import Assessment
from lofty.names import listed
from lofty.report.findings import Comparison, Findings
from lofty.report.panels import short
from lofty.surrogate.preparation import scattered_points

if TYPE_CHECKING:
    from lofty.study.plan.summary import SearchSummary

_QUESTIONS = ("How accurate is it?", "Did the cheap data help?", "Would more runs pay?")
_FEW_RUNS = 6
_CLOSE = 0.01
_HELPFUL = 0.4
"""A campaign is named if it has this much of an even share."""
_CONTRADICTS = 2.0
_FALLING = -0.25
"""The slope of log error against log runs at which twice the runs cut the error by a sixth."""


class Card(NamedTuple):
    question: str
    headline: str
    reason: str
    tone: str = "neutral"


Reply = tuple[str, str, str]
"""A headline, its reason and its tone."""


def answers(findings: Findings, output: int) -> list[Card]:
    model = findings.model
    *cheap, top = (runs.output(output) for runs in model.data.levels)

    def curve() -> tuple[Indices, Array]:
        counts, errors = findings.learning
        return counts, errors[:, output]

    found = model.assess()[model.outputs[output]]
    asked = _asked(
        _accuracy(findings, output),
        _cheap_data(found, any(map(len, cheap))),
        _more_runs(findings, top.run, top.y, curve),
    )
    if model.data.earlier:
        asked.append(Card("Which earlier campaigns helped?", *_campaigns(found, len(top) > 0)))
    if model.data.mesh:
        asked.append(Card("How do the meshes converge?", *_convergence(findings, found, output)))
    return asked


def field_answers(findings: Findings, field: int) -> list[Card]:
    model = findings.model
    *cheap, top = model.data.fields[field].levels
    found = model.assess()[model.fields[field]]
    return _asked(
        _field_accuracy(found),
        _cheap_data(found, any(map(len, cheap))),
        _more_runs(findings, top.run, top.values, lambda: findings.field_learning(field)),
    )


def _asked(*replies: Reply) -> list[Card]:
    return [Card(question, *reply) for question, reply in zip(_QUESTIONS, replies, strict=True)]


def _accuracy(findings: Findings, output: int) -> Reply:
    held = findings.held_out(output)
    tested = findings.tested(output)
    found = findings.model.assess()[findings.model.outputs[output]]
    if len(held.true) and np.ptp(held.true) == 0 and held.rmse == 0 and not np.any(tested.true - tested.mean):
        return "Constant", f"Every expensive run gave {held.true[0]:.12g}.", "neutral"
    checks = ["Cross-validation needs three expensive runs."]
    if not np.isnan(found.cross_validated):
        checks = [f"Cross-validation gives {_percent(found.cross_validated)}."]
    if len(tested.true):
        checks.append(f"The test runs give ± {_size(tested.rmse)}.")
    if np.isnan(found.error):
        return "Not known yet", " ".join([*checks, "Go by the intervals."]), "neutral"
    # Test runs are the better evidence, so a model that fails on them is not shown as good.
    main = tested if len(tested.true) > 2 else held
    shortfall = tested.rmse / found.rmse if main is tested and found.rmse else 1.0
    if shortfall > _CONTRADICTS:
        checks.append("That is far more than expected: go by the test runs.")
    reason = [f"The RMS error to expect over the whole box: {_percent(found.error)} of the spread.", *checks]
    tone = _tone(found.error * max(shortfall, 1.0), len(main.true) > 0 and main.covered.mean() >= 0.8)
    return f"± {_size(found.rmse)}", " ".join(reason + ([_coverage(main)] if len(main.true) else [])), tone


def _field_accuracy(found: Assessment) -> Reply:
    if np.isnan(found.error):
        return "Not known yet", "Cross-validation needs three expensive runs. Go by the intervals.", "neutral"
    reason = (
        f"The RMS error to expect over the whole box and all the field's points: {_percent(found.error)} of "
        f"the spread between runs. Cross-validation gives {_percent(found.cross_validated)}."
    )
    return f"± {_size(found.rmse)}", reason, _tone(found.error)


def _tone(error: float, covered: bool = True) -> str:
    return "good" if error < 0.15 and covered else "fair" if error < 0.5 else "poor"


def _coverage(comparison: Comparison) -> str:
    remark = ", so they are too narrow" if comparison.covered.mean() < 0.8 else ""
    return f"The 95 % intervals hold {comparison.covered.sum()} of {len(comparison.true)} values{remark}."


def _cheap_data(found: Assessment, given: bool) -> Reply:
    if not given:
        return "There is none", "No cheap level has this output.", "neutral"
    if found.verdict == "unknown":
        return "Not known yet", "There are too few expensive runs to compare.", "neutral"
    reason = (
        f"The cross-validated error is {_percent(found.cross_validated)} with it and "
        f"{_percent(found.error_without_cheap)} without."
    )
    if found.verdict == "helps":
        return "Yes", reason + " Its sign is reversed." * (found.correlation < -0.5), "good"
    if found.verdict == "misleads":
        return "No, it misleads", f"{reason} Check the cheap solver, or leave it out.", "poor"
    return "No clear gain", f"{reason} These runs cannot tell the two apart.", "neutral"


def _campaigns(found: Assessment, tested: bool) -> Reply:
    if not found.campaigns:
        return "None has this output", "It is fitted to the new runs alone.", "neutral"
    ranked = sorted(found.campaigns, key=lambda name: -found.campaigns[name])
    shares = listed(f"{_percent(found.campaigns[name])} from {name}" for name in ranked)
    reason = f"The result takes {shares}."
    if not tested:
        return "Not known yet", f"{reason} No expensive run has put them to the test.", "neutral"
    helpful = [short(name) for name in ranked if found.campaigns[name] > _HELPFUL / len(ranked)]
    return (listed(helpful), reason, "good") if helpful else ("None", reason, "neutral")


def _convergence(findings: Findings, found: Assessment, output: int) -> Reply:
    model = findings.model
    sizes = np.unique(np.asarray(model.data.only([output]).direct.cell_size, dtype=float))
    if not model.data.mesh or len(sizes) < 3:
        return "Not known yet", "It takes three meshes to show the order of convergence.", "neutral"
    x = scattered_points(model.data)
    finest, limit = (model.predictor.at_cell_size(size).mean(x)[:, output] for size in (sizes[0], 0.0))
    error = _size(float(np.sqrt(np.mean((finest - limit) ** 2))))
    reason = f"By the model, the finest mesh ({model.data.mesh.label(sizes[0])}) has an RMS error of {error}."
    return f"At an order of {found.order:.2g}", reason, "neutral"


def _more_runs(
    findings: Findings, run: Indices, y: Array, curve: Callable[[], tuple[Indices, Array]]
) -> Reply:
    """`run` and `y` are those of the expensive rows. `curve` gives counts of runs and their errors."""
    runs = len(np.unique(run))
    if runs < _FEW_RUNS:
        return "Yes", f"With {runs} expensive run{'s' * (runs != 1)}, even the error is barely known.", "fair"
    if findings.standing:
        return _more_search(findings.standing)
    if not (np.fmax.reduce(y) > np.fmin.reduce(y)).any():
        return "No", "This output does not vary.", "good"
    counts, errors = curve()
    counts = counts[errors > 0]
    errors = errors[errors > 0]
    if len(counts) < 2:
        return "Not known yet", "There are too few runs to show a trend.", "neutral"
    if errors[-1] < _CLOSE:
        return "Little to gain", f"The error is already under {_percent(_CLOSE)} of the spread.", "good"
    # The first few runs always help: what matters is whether the later half still did.
    first = abs(counts[:-1] - counts[-1] / 2).argmin()
    slope = np.polyfit(np.log(counts[first:]), np.log(errors[first:]), 1)[0]
    trend = (
        f"From {counts[first]} to {counts[-1]} runs, the error went from "
        f"{_percent(errors[first])} to {_percent(errors[-1])}."
    )
    if slope < _FALLING and errors[-1] < errors[first]:
        forecast = _percent(errors[-1] * 2 ** max(slope, -1))
        return (
            "Probably",
            f"{trend} If that goes on, {2 * counts[-1]} runs would give about {forecast}.",
            "fair",
        )
    if runs < 5 * len(findings.varying):
        return (
            "Not clear yet",
            f"{trend} That is few runs for {len(findings.varying)} inputs, so it may yet fall.",
            "neutral",
        )
    if findings.model.data.mesh:
        return "Not on these meshes", f"{trend} A finer mesh may do more.", "neutral"
    return "Probably not", f"{trend} Look for noise, a bad run or a missing input first.", "neutral"


def _more_search(standing: "SearchSummary") -> Reply:
    """A search crowds its runs near the optimum, so the error over the whole box is no measure of it."""
    aim = "The runs serve the goal, and not the accuracy over the whole box."
    if standing.problem.goal.is_robust:
        return "See the design", f"{aim} If its interval is too wide for you, raise the budget.", "neutral"
    if not len(standing.results.attained.best):
        return "Yes", f"{aim} None is feasible yet.", "fair"
    if (gain := standing.gain) is None:
        return "Not known yet", f"{aim} The model cannot yet say what is left to gain.", "neutral"
    objective, *others = standing.problem.goal.objectives
    if others:
        share = gain
        left = f"By the model, the front lacks {_percent(gain)} of the hypervolume that it could have."
    else:
        share = gain / (float(np.std(standing.objectives(slice(None)).to_numpy())) or np.inf)
        left = f"By the model, more can improve {objective} by at most {_size(gain)}."
    if share < _CLOSE:
        return "Little to gain", f"{aim} {left}", "good"
    return "Perhaps", f"{aim} {left} If that matters, raise the budget.", "fair"


def _size(error: float) -> str:
    if not 1e-6 < error < 1e6:
        return f"{error:.2g}"
    return np.format_float_positional(error, precision=2, fractional=False, trim="-")


def _percent(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.0995 else 1}f}\u00a0%" if share >= 0.001 else "under 0.1\u00a0%"
