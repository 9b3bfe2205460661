"""Runs PyTorch, AutoGluon and poikeras one after another, on one table.

    python tools/benchmark_peers.py --data posts.csv --peer-python ENV/bin/python [--whole]

ENV has torch, timm, transformers, pandas and autogluon.multimodal. Without `--whole`, it times
some training steps and predictions, leaving out loading and the first steps. With it, each system
trains on the whole table, from a cold start, and is scored on test. That takes hours on a CPU, so
`--whole` may name some of the systems. Predictions start from the texts and the photos' files.
"""

import argparse
import json
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from measuring import command, header, row, scratch, seconds

import poikeras
from poikeras import progress
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.posts.queries import PostQueries
from poikeras.quiet import start_tensorflow
from poikeras.scoring.metrics import overall_scores

PEERS = Path(__file__).with_name("peers")
SAMPLE = {"train": 192, "dev": 16, "test": 256}
UNTIMED_STEPS = 3
VARIANTS = ("plain", "tuned", "tuned-bf16")
PEER_NAMES, PRESETS = (*VARIANTS, "autogluon"), ("fast", "default", "best")
SCORES = {"macro_f1": "Macro F1", "weighted_f1": "Weighted F1", "accuracy": "Accuracy"}
AUTOGLUON_SECONDS = 600


@dataclass(frozen=True)
class Whole:
    scores: list[dict[str, float]]  # On test, for each seed.
    seconds: float
    predicts: float


def peer(python: str, script: str, *arguments: object) -> dict[str, Any]:
    job = command(*arguments, program=[python, PEERS / script])
    return json.loads(job.output.splitlines()[-1]) | {"seconds": job.seconds}


def predicts(run: Path, test: Path) -> float:
    from poikeras.deploy.bulk import ask
    from poikeras.deploy.saved import Export

    export, posts = Export(run / "export" / "1"), read_posts(test, Layout(), labelled=False)
    with progress.shown(False):
        ask(export, [PostQueries(export, posts.select(np.arange(len(posts)) < 32))], ["scores"])
        return len(posts) / seconds(lambda: ask(export, [PostQueries(export, posts)], ["scores"]))


def ours(table: Path, test: Path, run: Path, **options: Any) -> dict[str, float]:
    classifier = poikeras.PostClassifier(epochs=1, verbose=False, **options)
    from poikeras.training.steps import Updater

    ends, steps = [], Updater.__call__

    def timed(*arguments: Any) -> Iterator[float]:
        for loss in steps(*arguments):
            ends.append(time.perf_counter())
            yield loss

    with mock.patch.object(Updater, "__call__", timed):
        classifier.fit(table, out=run)
    batch = classifier.run_.config["settings"]["batch_size"]
    return {"trains": batch / np.diff(ends)[UNTIMED_STEPS:].mean(), "predicts": predicts(run, test)}


def compare_rates(rows: pd.DataFrame, test: Path, python: str, folder: Path) -> None:
    def show(title: str, rates: dict[str, float]) -> None:
        row(
            title, f"{rates['trains']:.1f}" if "trains" in rates else "", f"{rates['predicts']:.1f}"
        )

    small = rows[rows.groupby("split").cumcount() < rows["split"].map(SAMPLE)]
    small.to_csv(table := folder / "small.csv", index=False)
    small.query("split == 'test'").to_csv(few := folder / "few.csv", index=False)
    header("", "Trains, posts/s", "Predicts, posts/s")
    for variant in VARIANTS:
        show(f"PyTorch, {variant}", peer(python, "pytorch_baseline.py", table, variant, 1))
    # Its speed doesn't depend on its weights, so it trains only briefly.
    show("AutoGluon", peer(python, "autogluon_predictor.py", table, test, 20))
    paper = {"preset": "paper", "fusion": "gate", "image_encoder": "resnet50"}
    show("poikeras, the same model as PyTorch", ours(table, few, folder / "paper", **paper))
    fast = ours(table, test, folder / "fast", preset="fast")
    show("poikeras, `fast`", {"predicts": fast["predicts"]})


def whole_peer(name: str, python: str, table: Path, test: Path) -> Whole:
    if name == "autogluon":
        result = peer(python, "autogluon_predictor.py", table, test, AUTOGLUON_SECONDS)
    else:
        result = peer(python, "pytorch_baseline.py", table, name, 2)
    scores = overall_scores(pd.read_csv(test)["label"].to_numpy(), np.array(result["predicted"]))
    return Whole([scores], result["seconds"], result["predicts"])


def whole_preset(name: str, given: argparse.Namespace, test: Path, folder: Path) -> Whole:
    """The time is the first seed's. The other seeds reuse its features."""
    shutil.rmtree(folder / "cache", ignore_errors=True)
    runs = [(given.keep or folder) / f"{name}-{seed}" for seed in range(given.seeds)]
    fit = ["fit", "--data", given.data, "--preset", name]
    jobs = [command(*fit, "--seed", seed, "--out", run) for seed, run in enumerate(runs)]
    scores = [json.loads((run / "metrics.json").read_bytes())["test"] for run in runs]
    start_tensorflow(keras=False)
    return Whole(scores, jobs[0].seconds, predicts(runs[0], test))


def compare_whole(given: argparse.Namespace, rows: pd.DataFrame, test: Path, folder: Path) -> None:
    rows.to_csv(table := folder / "whole.csv", index=False)
    header("", *SCORES.values(), "Seconds", "Predicts, posts/s")
    for name in given.whole or (*PEER_NAMES, *PRESETS):
        if name in PRESETS:
            result = whole_preset(name, given, test, folder)
        else:
            result = whole_peer(name, given.peer_python, table, test)
        scores = [mean_and_spread([100 * one[key] for one in result.scores]) for key in SCORES]
        row(name, *scores, f"{result.seconds:.0f}", f"{result.predicts:.1f}")


def mean_and_spread(values: list[float]) -> str:
    spread = f" ({np.std(values, ddof=1):.2f})" if len(values) > 1 else ""
    return f"{np.mean(values):.2f}{spread}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="A table with splits.")
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--whole", nargs="*", choices=(*PEER_NAMES, *PRESETS))
    parser.add_argument("--seeds", type=int, default=3, help="Of our own systems.")
    parser.add_argument("--keep", type=Path, help="A folder for our own systems' runs.")
    given = parser.parse_args()
    rows = read_posts(given.data.resolve(), Layout(), labelled=True).rows
    rows = rows.sample(frac=1, random_state=0)[["text", "image", "label", "split"]]
    with scratch() as folder:
        rows.query("split == 'test'").to_csv(test := folder / "test.csv", index=False)
        if given.whole is None:
            compare_rates(rows, test, given.peer_python, folder)
        else:
            compare_whole(given, rows, test, folder)


if __name__ == "__main__":
    main()
