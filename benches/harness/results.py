"""What a results folder holds. A run adds to it, and replaces only what it measures again."""

import json
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from .figures import Figure
from .trial import Trial


@dataclass
class Result:
    workload: str
    broker: str
    error: str | None
    measured_at: str
    method: str
    scale: float
    samples: dict[Figure, list[float]]

    @staticmethod
    def of(trial: Trial) -> "Result":
        settings = trial.settings
        method = (
            f"{settings.repeats} × {settings.duration:g} s, after {settings.warm_up:g} s of warm-up "
            f"and {settings.re_warm:g} s of the load itself"
            + (f", at scale {settings.scale:g}" if settings.scale != 1 else "")
            + (f", ringmq on {settings.shards} shards" if settings.shards else "")
        )
        now = time.strftime("%Y-%m-%d %H:%M")
        return Result(trial.workload, trial.broker_name, trial.error, now, method, settings.scale, dict(trial.samples))


#: By workload and broker.
Results = dict[tuple[str, str], Result]


def save(results: Results, folder: Path) -> None:
    # JSON has no infinity, which stands for "never".
    records = [
        vars(result)
        | {
            "samples": [
                {"figure": asdict(figure), "values": [value if math.isfinite(value) else None for value in values]}
                for figure, values in result.samples.items()
            ]
        }
        for result in results.values()
    ]
    (folder / "results.json").write_text(json.dumps(records, indent=2, ensure_ascii=False) + "\n")


def load(folder: Path) -> Results:
    results: Results = {}
    for path in folder.glob("results.json"):
        for record in json.loads(path.read_text()):
            record["samples"] = {
                Figure(**sample["figure"]): [math.inf if value is None else value for value in sample["values"]]
                for sample in record["samples"]
            }
            results[record["workload"], record["broker"]] = Result(**record)
    return results
