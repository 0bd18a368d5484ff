"""The command line, and the order of a whole run."""

import argparse
import json
import math
import os
import platform
import signal
import sys
import time
from pathlib import Path

from . import brokers, table, tools
from .brokers import RINGMQ, RunError
from .trial import Settings, Trial
from .workloads import GROUPS, WORKLOADS

EXAMPLES = """examples:
  benches/run                           everything, on every broker
  benches/run core jms --peers artemis  two groups, against one peer
  benches/run transient --peers activemq --repeats 1 --warm-up 6 --duration 4
                                        one ratio in half a minute
"""


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    groups = "".join(f"  {name}: {' '.join(group)}\n" for name, group in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description="Measure ringmq beside ActiveMQ Classic and Artemis, and print the ratios.",
        epilog=f"groups and their workloads:\n{groups}\n{EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    peers, add = [name for name in brokers.NAMES if name != RINGMQ], parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="workloads or groups (default: all)")
    add("--peers", default=",".join(peers), help="brokers to compare with, or none (default: %(default)s)")
    add("--peers-only", action="store_true", help="leave ringmq out")
    add("--repeats", type=int, default=3, metavar="N", help="runs to take the median of (default: 3)")
    add("--duration", type=positive, default=6, metavar="SECONDS", help="of each timed run (default: 6)")
    add("--warm-up", type=float, default=12, metavar="SECONDS", help="of load before the first run (default: 12)")
    add("--scale", type=positive, default=1, help="multiplies backlogs and counts of idle things (default: 1)")
    add("--shards", type=int, metavar="N", help="ringmq's shard count (default: its own choice)")
    add("--ringmq", type=Path, metavar="FILE", help="use this binary, and build none")
    add("--data", type=Path, default=tools.CACHE, metavar="DIR", help="on the disk to measure (default: target/bench)")
    add("--output", type=Path, metavar="DIR", help="for the results (default: a new folder in target/bench)")
    add("--compile", action="store_true", help="fetch the peers, compile the Java sources, and run nothing")

    arguments = parser.parse_args()
    arguments.peers = [] if arguments.peers == "none" else arguments.peers.split(",")
    for kind, chosen, known in (
        ("workload", arguments.workloads, [*GROUPS, *WORKLOADS]),
        ("peer", arguments.peers, peers),
    ):
        for name in set(chosen) - set(known):
            parser.error(f"no {kind} is named {name}; choose from: {' '.join(known)}")
    if arguments.repeats < 1 or arguments.warm_up < 0:
        parser.error("--repeats must be at least 1, and --warm-up at least 0")
    return arguments


def save(results: dict[str, list[Trial]], text: str, settings: Settings) -> None:
    (settings.output / "results.md").write_text(text + "\n")
    records = [
        {
            "workload": trial.workload,
            "broker": trial.broker_name,
            "error": trial.error,
            "samples": {
                figure.name: [value if math.isfinite(value) else None for value in values]
                for figure, values in trial.samples.items()
            },
        }
        for trials in results.values()
        for trial in trials
    ]
    (settings.output / "results.json").write_text(json.dumps(records, indent=2, ensure_ascii=False) + "\n")


def preamble(names: list[str], settings: Settings) -> str:
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({platform.machine()}), Linux {platform.release()}. "
        f"A write and a sync take {brokers.sync_ns(settings.data) / 1000:.0f} µs.\n"
        f"Medians of {settings.repeats} runs of {settings.duration:g} s, ± half their range, "
        f"after {settings.warm_up:g} s of warm-up, at scale {settings.scale:g}. A ratio above 1× favours ringmq.\n"
    ) + "".join(f"\n- {name}: {brokers.describe(name)}" for name in names if name != RINGMQ)


def main() -> int:
    arguments = parse_arguments()
    # So that the broker of the moment is stopped, and its data removed, on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if arguments.compile:
        for profile in tools.JAVA_SOURCES:
            tools.java(profile)
        return 0

    settings = Settings(
        ringmq=arguments.ringmq.resolve() if arguments.ringmq else tools.build_ringmq(),
        data=arguments.data.resolve(),
        output=(arguments.output or tools.CACHE / time.strftime("results-%Y%m%d-%H%M%S")).resolve(),
        shards=arguments.shards,
        repeats=arguments.repeats,
        duration=arguments.duration,
        warm_up=arguments.warm_up,
        scale=arguments.scale,
    )
    for folder in settings.data, settings.output:
        folder.mkdir(parents=True, exist_ok=True)
    names = arguments.peers + ([] if arguments.peers_only else [RINGMQ])
    chosen = dict.fromkeys(name for word in arguments.workloads or GROUPS for name in GROUPS.get(word, [word]))

    heading, text = preamble(names, settings), ""
    results: dict[str, list[Trial]] = {}
    for position, workload in enumerate(chosen, 1):
        results[workload] = [Trial(workload, name, settings) for name in names]
        for trial in results[workload]:
            print(
                f"[{position}/{len(chosen)}] {workload} on {trial.broker_name}: ", end="", file=sys.stderr, flush=True
            )
            try:
                WORKLOADS[workload].run(trial)
            except RunError as error:
                trial.error = str(error)
            tools.say(trial.error or "; ".join(f"{table.summary(trial, each)} {each.name}" for each in trial.samples))
        text = f"{heading}\n\n{table.render(results, names)}"
        save(results, text, settings)

    if percentile_files := sorted(settings.output.glob("*.hgrm"), reverse=True):
        title = "From due time to consumer, at 2,000 persistent messages a second"
        tools.call(
            settings.ringmq, "bench", "plot", settings.output / "latency.svg", *percentile_files, "--title", title
        )
    print(f"\n{text}")
    tools.say(f"\nThe table, each sample and the brokers' logs are in {settings.output}")
    return int(any(trial.error and trial.broker_name == RINGMQ for trials in results.values() for trial in trials))
