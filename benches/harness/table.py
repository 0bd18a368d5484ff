"""Medians, their spread, and the ratios beside the targets, as a Markdown table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from .brokers import ACTIVEMQ, ARTEMIS, RINGMQ, TUNED
from .trial import Figure, Trial
from .workloads import WORKLOADS, Workload


def number(value: float) -> str:
    """Three significant digits, since no run repeats more closely than that."""
    return "never" if math.isinf(value) else f"{float(f'{value:.3g}'):,f}".rstrip("0").rstrip(".")


def summary(trial: Trial, figure: Figure) -> str:
    samples = trial.samples.get(figure)
    if not samples:
        return "failed"
    middle, text = median(samples), number(median(samples))
    if len(samples) > 1 and middle and math.isfinite(max(samples)):
        text += f" ±{(max(samples) - min(samples)) / 2 / abs(middle):.0%}"
    return f"{text} (failed)" if trial.error else text


def advantage(figure: Figure, medians: Mapping[str, float], peers: Sequence[str]) -> float | None:
    """How many times better ringmq is than the best of `peers`."""
    theirs = [medians[peer] for peer in peers if peer in medians]
    if RINGMQ not in medians or not theirs:
        return None
    over, under = (medians[RINGMQ], max(theirs)) if figure.higher_is_better else (min(theirs), medians[RINGMQ])
    return over / under if 0 < under < math.inf and 0 <= over < math.inf else None


def verdict(workload: Workload, figure: Figure, ours: float | None, ratio: float | None) -> str:
    if figure in workload.ratios:
        target, is_met = f"{workload.ratios[figure]:g}×", None if ratio is None else ratio >= workload.ratios[figure]
    elif figure in workload.limits:
        target, is_met = f"≤ {workload.limits[figure]:,g}", None if ours is None else ours <= workload.limits[figure]
    else:
        return ""
    return target + {True: " met", False: " MISSED", None: ""}[is_met]


def rows_of(name: str, trials: Sequence[Trial]) -> Iterator[list[str]]:
    figures = dict.fromkeys(figure for trial in trials for figure in trial.samples)
    for index, figure in enumerate(figures or [Figure("")]):
        # A run that failed part of the way has its figures shown, but wins or loses no comparison.
        sound = [trial for trial in trials if trial.samples.get(figure) and not trial.error]
        medians = {trial.broker_name: median(trial.samples[figure]) for trial in sound}
        classic, artemis = (advantage(figure, medians, peers) for peers in ([ACTIVEMQ, TUNED], [ARTEMIS]))
        yield [
            "" if index else name,
            figure.name,
            *(summary(trial, figure) for trial in trials),
            "" if classic is None else f"{number(classic)}×",
            verdict(WORKLOADS[name], figure, medians.get(RINGMQ), classic),
            "" if artemis is None else f"{number(artemis)}×",
        ]


def render(results: Mapping[str, Sequence[Trial]], brokers: Sequence[str]) -> str:
    header = ["Workload", "Figure", *brokers, "vs ActiveMQ", "Target", "vs Artemis"]
    rows = [row for name, trials in results.items() for row in rows_of(name, trials)]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    text_columns = 2

    def line(cells: Sequence[str]) -> str:
        pads = [str.ljust] * text_columns + [str.rjust] * (len(header) - text_columns)
        return "| " + " | ".join(pad(cell, width) for pad, cell, width in zip(pads, cells, widths, strict=True)) + " |"

    rule = ["-" * (width - 1) + ("-" if index < text_columns else ":") for index, width in enumerate(widths)]
    failed = [trial for trials in results.values() for trial in trials if trial.error]
    notes = [f"- {trial.broker_name} failed at {trial.workload}: {trial.error}" for trial in failed]
    return "\n".join([*map(line, [header, rule, *rows]), *([""] if notes else []), *notes])
