"""The command line, and the order of a whole run."""

import argparse
import math
import os
import platform
import signal
import sys
import time
from pathlib import Path

from . import brokers, results, schedule, table, tools
from .brokers import RINGMQ
from .trial import Settings
from .workloads import DEFAULT_GROUPS, GROUPS, WORKLOADS

EXAMPLES = """examples:
  benches/run                           everything but soak, on every broker
  benches/run core jms --peers artemis  two groups, against one peer
  benches/run transient --peers activemq --repeats 1 --warm-up 6 --duration 4
                                        one ratio in half a minute
  benches/run wide --peers none --output DIR
                                        measure ringmq again, beside the peers' figures in DIR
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
    add("workloads", nargs="*", metavar="WORKLOAD", help="workloads or groups (default: all but soak)")
    add("--peers", default=",".join(peers), help="brokers to compare with, or none (default: %(default)s)")
    add("--peers-only", action="store_true", help="leave ringmq out")
    add("--repeats", type=int, default=3, metavar="N", help="runs to take the median of (default: 3)")
    add("--duration", type=positive, default=6, metavar="SECONDS", help="of each timed run (default: 6)")
    add("--warm-up", type=float, default=12, metavar="SECONDS", help="of mixed load on a new broker (default: 12)")
    add("--re-warm", type=float, default=3, metavar="SECONDS", help="of a workload before its first run (default: 3)")
    add("--soak-minutes", type=positive, default=20, metavar="N", help="how long soak lasts (default: 20)")
    add("--scale", type=positive, default=1, help="multiplies backlogs and counts of idle things (default: 1)")
    add("--shards", type=int, metavar="N", help="ringmq's shard count (default: its own choice)")
    add("--ringmq", type=Path, metavar="FILE", help="use this binary, and build none")
    add("--data", type=Path, default=tools.CACHE, metavar="DIR", help="on the disk to measure (default: target/bench)")
    add("--output", type=Path, metavar="DIR", help="adds to the results there (default: a new folder in target/bench)")
    add("--estimate", action="store_true", help="say how long the run would take, and run nothing")
    add("--compile", action="store_true", help="fetch the peers, compile the Java sources, and run nothing")

    arguments = parser.parse_args()
    arguments.peers = [] if arguments.peers == "none" else arguments.peers.split(",")
    for kind, chosen, known in (
        ("workload", arguments.workloads, [*GROUPS, *WORKLOADS]),
        ("peer", arguments.peers, peers),
    ):
        for name in set(chosen) - set(known):
            parser.error(f"no {kind} is named {name}; choose from: {' '.join(known)}")
    if arguments.repeats < 1 or min(arguments.warm_up, arguments.re_warm) < 0:
        parser.error("--repeats must be at least 1, and --warm-up and --re-warm at least 0")
    return arguments


def preamble(names: set[str], settings: Settings) -> str:
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({platform.machine()}), Linux {platform.release()}. "
        f"A write and a sync take {brokers.sync_ns(settings.data) / 1000:.0f} µs.\n"
        "Figures are medians, ± half their range. A ratio above 1× favours ringmq.\n"
    ) + "".join(f"\n- {name}: {brokers.describe(name)}" for name in sorted(names - {RINGMQ}))


def main() -> int:
    arguments = parse_arguments()
    # So that the broker of the moment is stopped, and its data removed, on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if arguments.compile:
        for profile in tools.JAVA_SOURCES:
            tools.java(profile)
        return 0

    settings = Settings(
        ringmq=(arguments.ringmq or tools.RELEASE).resolve(),
        data=arguments.data.resolve(),
        output=(arguments.output or tools.CACHE / time.strftime("results-%Y%m%d-%H%M%S")).resolve(),
        shards=arguments.shards,
        repeats=arguments.repeats,
        duration=arguments.duration,
        warm_up=arguments.warm_up,
        re_warm=arguments.re_warm,
        scale=arguments.scale,
        soak_minutes=arguments.soak_minutes,
    )
    names = arguments.peers + ([] if arguments.peers_only else [RINGMQ])
    chosen = [name for word in arguments.workloads or DEFAULT_GROUPS for name in GROUPS.get(word, [word])]
    batches = schedule.plan(chosen, names, settings)
    minutes = [schedule.estimate_seconds(batch) / 60 for batch in batches]
    if arguments.estimate:
        print(f"{sum(map(len, batches))} trials, about {sum(minutes):.1f} minutes")
        return 0

    if not arguments.ringmq:
        tools.call("cargo", "build", "--release")
    for folder in settings.data, settings.output:
        folder.mkdir(parents=True, exist_ok=True)
    known, text = results.load(settings.output), ""
    heading = preamble({*names, *(broker for _, broker in known)}, settings)
    for position, batch in enumerate(batches):
        tools.say(f"[{position + 1}/{len(batches)}] about {sum(minutes[position:]):.1f} minutes to go")
        for result in schedule.run(batch):
            known[result.workload, result.broker] = result
            text = f"{heading}\n\n{table.render(known)}"
            results.save(known, settings.output)
            (settings.output / "results.md").write_text(text + "\n")

    if percentile_files := sorted(settings.output.glob("*.hgrm"), reverse=True):
        title = "From due time to consumer, at 2,000 persistent messages a second"
        tools.call(
            settings.ringmq, "bench", "plot", settings.output / "latency.svg", *percentile_files, "--title", title
        )
    print(f"\n{text}")
    tools.say(f"\nThe table, each sample and the brokers' logs are in {settings.output}")
    return int(any(trial.error and trial.broker_name == RINGMQ for batch in batches for trial in batch))
