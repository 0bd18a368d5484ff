"""Medians, their spread, and the ratios beside the targets, as a Markdown table for each group."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from .brokers import ACTIVEMQ, ARTEMIS, NAMES, RINGMQ, TUNED
from .figures import Figure
from .results import Result, Results
from .workloads import GROUPS, WORKLOADS, Workload

CLASSIC = (ACTIVEMQ, TUNED)
TEXT_COLUMNS = 2


def number(value: float) -> str:
    """Three significant digits, since no run repeats more closely than that."""
    return "never" if math.isinf(value) else f"{float(f'{value:.3g}'):,f}".rstrip("0").rstrip(".")


def summary(result: Result | None, figure: Figure) -> str:
    if result is None:
        return ""
    if not (samples := result.samples.get(figure)):
        return "failed" if result.error else ""
    middle, text = median(samples), number(median(samples))
    if len(samples) > 1 and middle and math.isfinite(max(samples)):
        text += f" ±{(max(samples) - min(samples)) / 2 / abs(middle):.0%}"
    return f"{text} (failed)" if result.error else text


def advantage(figure: Figure, medians: Mapping[str, float], peers: Sequence[str]) -> float | None:
    """How many times better ringmq is than the best of `peers`."""
    theirs = [medians[peer] for peer in peers if peer in medians]
    if RINGMQ not in medians or not theirs or not figure.is_compared:
        return None
    over, under = (medians[RINGMQ], max(theirs)) if figure.higher_is_better else (min(theirs), medians[RINGMQ])
    return over / under if 0 < under < math.inf and 0 <= over < math.inf else None


def verdict(workload: Workload, figure: Figure, medians: Mapping[str, float]) -> str:
    ours, theirs = medians.get(RINGMQ), [value for name, value in medians.items() if name != RINGMQ]
    is_met: bool | None
    if figure in workload.ratios:
        ratio = advantage(figure, medians, CLASSIC)
        target, is_met = f"{workload.ratios[figure]:g}×", None if ratio is None else ratio >= workload.ratios[figure]
    elif figure in workload.limits:
        target, is_met = f"≤ {workload.limits[figure]:,g}", None if ours is None else ours <= workload.limits[figure]
    elif figure == workload.never_behind:
        best = max if figure.higher_is_better else min
        target, is_met = "behind neither", None if ours is None or not theirs else best([ours, *theirs]) == ours
    else:
        return ""
    return target + {True: ": met", False: ": MISSED", None: ""}[is_met]


def rows_of(name: str, results: Results) -> Iterator[list[str]]:
    found = [results[name, broker] for broker in NAMES if (name, broker) in results]
    figures = dict.fromkeys(figure for result in reversed(found) for figure in result.samples)
    for index, figure in enumerate(figures or [Figure("")] * bool(found)):
        # A run that failed part of the way, or had another scale, is shown, but wins or loses no comparison.
        sound = [
            each for each in found if each.samples.get(figure) and not each.error and each.scale == found[-1].scale
        ]
        medians = {result.broker: median(result.samples[figure]) for result in sound}
        ratios = (advantage(figure, medians, peers) for peers in (CLASSIC, [ARTEMIS]))
        yield [
            "" if index else f"`{name}`",
            figure.name,
            *(summary(results.get((name, broker)), figure) for broker in NAMES),
            *("" if ratio is None else f"{number(ratio)}×" for ratio in ratios),
            verdict(WORKLOADS[name], figure, medians),
        ]


def markdown(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first row is the header. A column with nothing under its header is left out."""
    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        if any(column[1:]):
            width, is_text = max(map(len, column)), index < TEXT_COLUMNS
            header, *cells = (cell.ljust(width) if is_text else cell.rjust(width) for cell in column)
            columns.append([header, "-" * (width - 1) + ("-" if is_text else ":"), *cells])
    return ["| " + " | ".join(cells) + " |" for cells in zip(*columns, strict=True)]


def section(group: str, results: Results) -> str:
    found = [results[name, broker] for name in GROUPS[group] for broker in NAMES if (name, broker) in results]
    if not found:
        return ""
    header = ["Workload", "Figure", *NAMES, "vs ActiveMQ", "vs Artemis", "Target"]
    rows = [row for name in GROUPS[group] for row in rows_of(name, results)]
    usual, *others = (method for method, _ in Counter(result.method for result in found).most_common())
    notes = [f"- Runs: {usual}."]
    for method in others:
        which = ", ".join(f"`{each.workload}` on {each.broker}" for each in found if each.method == method)
        notes.append(f"- For {which}: {method}.")
    notes += [f"- {each.broker} failed at `{each.workload}`: `{each.error}`" for each in found if each.error]
    return "\n".join([f"### {group}", "", *markdown([header, *rows]), "", *notes])


def render(results: Results) -> str:
    return "\n\n".join(filter(None, (section(group, results) for group in GROUPS)))
