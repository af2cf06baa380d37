"""Drawing one finding about one output on one pair of axes."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from lofty.report.findings import Comparison, Findings

EXPENSIVE = "#1f5fa8"
MISSED = "#c2372e"
INK = "#4a5461"
CHEAP = ("#d9822b", "#3d9970", "#8a63b8")
_CROWD = 150
"""More points than this are drawn smaller, and as pixels, which keeps a page light."""
_MOST_POINTS = 5_000
_MOST_BARS = 12
_MOST_LABELS = 16
_LETTERS_ACROSS = 36
_LONGEST_LABEL = 16


def parity(axes: Axes, comparison: Comparison, output: str, title: str, log: bool = False) -> None:
    style(axes, f"{output}, expensive run", f"{output}, predicted", title)
    if not len(comparison.true):
        _say(axes, "Too few runs")
        return
    shown = Comparison(*np.array(comparison)[:, :: len(comparison.true) // _MOST_POINTS + 1])
    crowded = len(shown.true) > _CROWD
    ends = np.array([min(shown.true.min(), shown.mean.min()), max(shown.true.max(), shown.mean.max())])
    if log and ends[1] > ends[0] > 0:
        ends *= (ends[1] / ends[0]) ** np.array([-0.08, 0.08])
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            _plain_log_ticks(axis, ends[1] / ends[0])
    else:
        ends += np.array([-1, 1]) * 0.08 * (np.ptp(ends) or abs(ends[0]) or 1)
    axes.plot(ends, ends, color=INK, linewidth=0.7)
    for rows, colour, label in (
        (shown.covered, EXPENSIVE, None),
        (~shown.covered, MISSED, "outside its interval"),
    ):
        true, mean, lower, upper = np.array(shown)[:, rows]
        if len(true):
            axes.vlines(true, lower, upper, color=colour, alpha=0.35, linewidth=1, rasterized=crowded)
            axes.plot(
                true,
                mean,
                "o",
                color=colour,
                markersize=2 if crowded else 3.5,
                label=label,
                rasterized=crowded,
            )
    axes.set(xlim=ends, ylim=ends)
    _legend(axes)


def learning(axes: Axes, findings: Findings, output: int) -> None:
    counts, errors = findings.learning
    style(
        axes,
        "Expensive runs",
        f"Error in {findings.model.outputs[output]}, % of spread",
        "Error against runs",
    )
    known = errors[:, output] > 0
    if not known.any():
        _say(axes, "No error" if (errors[:, output] == 0).any() else "Too few runs")
        return
    percent = 100 * errors[known, output]
    axes.plot(counts[known], percent, "o-", color=EXPENSIVE, markersize=3.5)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if percent.max() > 10 * percent.min():
        axes.set_yscale("log")
        _plain_log_ticks(axes.yaxis, percent.max() / percent.min())
    else:
        axes.set_ylim(0, 1.1 * percent.max())


def sensitivity(axes: Axes, findings: Findings, output: int) -> None:
    alone, total = (indices[output] for indices in findings.sobol)
    ranked = sorted(findings.varying, key=lambda at: -total[at])[:_MOST_BARS]
    style(axes, f"Sobol index for {findings.model.outputs[output]}", "", "Which inputs matter")
    places = range(len(ranked))
    axes.barh(places, total[ranked], 0.65, color=EXPENSIVE, alpha=0.3, label="with interactions")
    axes.barh(places, alone[ranked], 0.65, color=EXPENSIVE, label="alone")
    axes.set_yticks(places, [literal(name) for name in labels([findings.model.inputs[at] for at in ranked])])
    axes.set(xlim=(0, 1), ylim=(max(len(ranked), 3) - 0.4, -0.6))
    axes.grid(False, axis="y")
    axes.legend(frameon=False, fontsize=8, loc="lower right")


def slice_along(axes: Axes, findings: Findings, output: int, along: int, legend: bool = True) -> None:
    space = findings.model.data.space
    style(axes, space.names[along], findings.model.outputs[output])
    curves, lower, upper = findings.slices[along]
    band = (curves[-1].x, lower[:, output], upper[:, output])
    choices = space.choices[along]
    if choices:
        axes.vlines(*band, color=EXPENSIVE, alpha=0.15, linewidth=14)
        names = [literal(name) for name in labels(choices)]
        every = len(names) // _MOST_LABELS + 1
        crowded = len(names) * (max(map(len, names)) + 1) > _LETTERS_ACROSS
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(0, len(names), every), names[::every], **slant)
        axes.set_xlim(-0.5, len(choices) - 0.5)
    else:
        axes.fill_between(*band, color=EXPENSIVE, alpha=0.15, linewidth=0)
    for index, curve in enumerate(curves):
        if np.isfinite(curve.mean[:, output]).any():
            top = curve is curves[-1]
            colour = EXPENSIVE if top else CHEAP[index % len(CHEAP)]
            label = literal(short(curve.level), 24)
            axes.plot(
                curve.x,
                curve.mean[:, output],
                "_" if choices else "-" if top else "--",
                markersize=14,
                color=colour,
                linewidth=1.5,
                label=f" {label}",
            )
            crowded = len(curve.run_x) > _CROWD
            axes.plot(
                curve.run_x,
                curve.run_y[:, output],
                "o",
                color=colour,
                markersize=3.5 if top and not crowded else 2,
                rasterized=crowded,
            )
    # One scale for all the slices of an output, so that an input that hardly matters looks flat.
    means = np.concatenate([curve.mean[:, output] for curves, _, _ in findings.slices for curve in curves])
    axes.update_datalim([(curves[-1].x[0], np.nanmin(means)), (curves[-1].x[0], np.nanmax(means))])
    axes.autoscale_view()
    if findings.spans_decades(output):
        runs = findings.values(output)
        positive = np.concatenate([means[means > 0], runs[runs > 0]])
        axes.set(yscale="log", ylim=(positive.min() / 1.3, positive.max() * 1.3))
        _plain_log_ticks(axes.yaxis, positive.max() / positive.min())
    if space.log[along]:
        axes.set_xscale("log")
        _plain_log_ticks(axes.xaxis, space.upper[along] / space.lower[along])
    if legend:
        _legend(axes)


def short(level: str) -> str:
    """A level's name, without the folders above it."""
    path = PurePath(level)
    return "/".join(path.parts[-2:]) if "*" in path.name else path.name or level


def labels(names: Sequence[str]) -> list[str]:
    """Short labels that tell the names apart. Long names lose their middle, end or start, or are numbered."""
    for head in (_LONGEST_LABEL // 2, _LONGEST_LABEL - 1, 0):
        cut = [_cut(name, _LONGEST_LABEL, head) for name in names]
        if len(set(cut)) == len(cut):
            return cut
    return [f"{at + 1}: {_cut(name, 12, 11)}" for at, name in enumerate(names)]


def _cut(text: str, longest: int, head: int) -> str:
    return text if len(text) <= longest else f"{text[:head]}…{text[len(text) + head + 1 - longest :]}"


def literal(text: str, longest: int = 44) -> str:
    """Text that Matplotlib will not read as mathematics, and that fits."""
    return _cut("".join(filter(str.isprintable, text)), longest, longest // 2).replace("$", r"\$")


def style(axes: Axes, across: str, up: str, title: str = "") -> None:
    axes.set_xlabel(literal(across), fontsize=9, color=INK)
    axes.set_ylabel(literal(up), fontsize=9, color=INK)
    axes.set_title(title, y=1.03, fontsize=10, loc="left", fontweight="bold", color="#1c2430")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#b8c0ca")
    axes.tick_params(which="both", labelsize=8, colors=INK, length=0)
    axes.grid(color="#e8ebef", linewidth=0.7)
    axes.set_axisbelow(True)
    axes.ticklabel_format(useOffset=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.get_offset_text().set_fontsize(8)


def _plain_log_ticks(axis: Axis, ratio: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 50 else (1, 3) if ratio < 500 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}".replace("e+0", "e")))
    axis.set_minor_locator(NullLocator())


def _legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize=8, loc="best")


def _say(axes: Axes, message: str) -> None:
    axes.text(0.5, 0.5, message, ha="center", color=INK, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
