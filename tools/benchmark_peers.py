"""Times training steps and predictions beside PyTorch and AutoGluon, in one run.

    python tools/benchmark_peers.py --data posts.csv --peer-python ENV/bin/python

ENV has torch, timm, transformers, pandas and autogluon.multimodal. Loading is never timed, and
nor are the first steps. Predictions start from the texts and the photos' files.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import poikeras
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts

PEERS = Path(__file__).with_name("peers")
SAMPLE = {"train": 192, "dev": 16, "test": 256}
UNTIMED_STEPS = 3


def peer(python: str, script: str, *arguments: object) -> dict[str, float]:
    result = subprocess.run(
        [python, PEERS / script, *map(str, arguments)], capture_output=True, text=True
    )
    if result.returncode:
        raise SystemExit(f"{script} failed:\n{result.stderr[-2000:]}")
    return json.loads(result.stdout.splitlines()[-1])


def ours(table: Path, test: Path, run: Path, **options: Any) -> dict[str, float]:
    classifier = poikeras.PostClassifier(epochs=1, verbose=False, **options)
    from poikeras import progress
    from poikeras.deploy.bulk import ask
    from poikeras.deploy.saved import Export
    from poikeras.training.steps import Updater

    ends, steps = [], Updater.__call__

    def timed(*arguments: Any) -> Iterator[float]:
        for loss in steps(*arguments):
            ends.append(time.perf_counter())
            yield loss

    with mock.patch.object(Updater, "__call__", timed):
        classifier.fit(table, out=run)
    export, posts = Export(run / "export" / "1"), read_posts(test, Layout(), labelled=False)
    with progress.shown(False):
        ask(export, posts.select(np.arange(len(posts)) < 32))
        started = time.perf_counter()
        ask(export, posts)
    predicts = len(posts) / (time.perf_counter() - started)
    batch = classifier.choices.settings().batch_size
    return {"trains": batch / np.diff(ends)[UNTIMED_STEPS:].mean(), "predicts": predicts}


def show(title: str, rates: dict[str, float]) -> None:
    trains = f"{rates['trains']:.1f}" if "trains" in rates else ""
    print(f"| {title} | {trains} | {rates['predicts']:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="A table with splits.")
    parser.add_argument("--peer-python", required=True)
    given = parser.parse_args()
    rows = read_posts(given.data.resolve(), Layout(), labelled=True).rows.sample(
        frac=1, random_state=0
    )
    rows = rows[["text", "image", "label", "split"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = rows[rows.groupby("split").cumcount() < rows["split"].map(SAMPLE)]
        table, test, whole = (folder / f"{part}.csv" for part in ("small", "test", "whole"))
        small.to_csv(table, index=False)
        small.query("split == 'test'").to_csv(test, index=False)
        rows.query("split == 'test'").to_csv(whole, index=False)
        print("| | Trains, posts/s | Predicts, posts/s |\n|---|---:|---:|")
        for variant in ("plain", "tuned", "tuned-bf16"):
            show(
                f"PyTorch, {variant}",
                peer(given.peer_python, "pytorch_baseline.py", table, variant),
            )
        show("AutoGluon", peer(given.peer_python, "autogluon_predictor.py", table, whole))
        paper = {"preset": "paper", "fusion": "gate", "image_encoder": "resnet50"}
        show("poikeras, the same model as PyTorch", ours(table, test, folder / "paper", **paper))
        fast = ours(table, whole, folder / "fast", preset="fast")
        show("poikeras, `fast`", {"predicts": fast["predicts"]})


if __name__ == "__main__":
    main()
