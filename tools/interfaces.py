"""Timing one run's verbs, and its predictions through the command line, Python and gRPC."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from measuring import command, header, row, seconds, serving

from poikeras import progress
from poikeras.deploy.client import Client

CALLS_FOR_ONE = 21


@dataclass(frozen=True)
class Sample:
    path: Path  # What the command line reads.
    data: Any  # What Python is given.
    single: bool = False
    floor: float = 0  # The seconds that its encoders' arithmetic would take at the machine's peak.


def cell(took: float, floor: float = 0) -> str:
    """A time, and its share of the peak."""
    clock = f"{took:.1f} s" if took >= 0.3 else f"{1000 * took:.0f} ms"
    if not floor:
        return clock
    return f"{clock} ({floor / took:.0%})" if floor / took >= 0.005 else f"{clock} (<1%)"


def time_verbs(verbs: Mapping[str, Sequence[object]], floors: Mapping[str, float] = {}) -> None:
    header("Command", "Time")
    for title, arguments in verbs.items():
        row(title, cell(command(*arguments).seconds, floors.get(title, 0)))


def time_predictions(
    run: Path,
    samples: dict[str, Sample],
    in_python: Callable[[Any], object],
    by_grpc: Callable[[Client, Any], object],
) -> None:
    def show(title: str, measure: Callable[[Sample], float]) -> None:
        row(title, *(cell(measure(sample), sample.floor) for sample in samples.values()))

    def commanded(source: list[object], sample: Sample) -> float:
        return command("predict", *source, "--data", sample.path).seconds

    def called(predict: Callable[[Any], object], sample: Sample) -> float:
        return seconds(partial(predict, sample.data), CALLS_FOR_ONE if sample.single else 1)

    started = time.perf_counter()
    with serving(run) as address, progress.shown(False):
        print(f"\n`serve` was ready in {time.perf_counter() - started:.1f} s.")
        header("Predicting", *samples)
        show("Command line", partial(commanded, [run]))
        show("With `--server`", partial(commanded, ["--server", address, "--model", "model"]))
        show("Python", partial(called, in_python))
        with Client(address, "model") as client:
            show("gRPC", partial(called, partial(by_grpc, client)))
