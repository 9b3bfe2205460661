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


def clock(took: float) -> str:
    return f"{took:.1f} s" if took >= 0.3 else f"{1000 * took:.0f} ms"


def time_verbs(verbs: Mapping[str, Sequence[object]]) -> None:
    header("Command", "Time")
    for title, arguments in verbs.items():
        row(title, clock(command(*arguments).seconds))


def time_predictions(
    run: Path,
    samples: dict[str, Sample],
    in_python: Callable[[Any], object],
    by_grpc: Callable[[Client, Any], object],
) -> None:
    def show(title: str, measure: Callable[[Sample], float]) -> None:
        row(title, *(clock(measure(sample)) for sample in samples.values()))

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
