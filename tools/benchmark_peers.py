"""Trains peers and presets on one table, one after another, and scores and times each on test.

    python tools/benchmark_peers.py int8 default --data posts.csv --peer-python ENV/bin/python

For `int8`, ENV has torch, transformers, scikit-learn, pandas, pillow, openvino and nncf. The other
peers need timm or autogluon.multimodal. Predictions start from the texts and the photos' files.
"""

import argparse
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import command, scratch, seconds, serving

import poikeras
from poikeras import progress
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.deploy.client import Client
from poikeras.scoring.metrics import overall_scores

PEERS = {  # Each one's script, and its arguments.
    "int8": ["int8_encoders.py", "{table}", "{test}"],
    "pytorch": ["pytorch_baseline.py", "{table}", "plain", "2"],
    "pytorch-tuned": ["pytorch_baseline.py", "{table}", "tuned", "2"],
    "autogluon": ["autogluon_predictor.py", "{table}", "{test}", "600"],
}
PRESETS = ("fast", "default", "best")
SCORES = {"macro_f1": "macro F1", "weighted_f1": "weighted F1", "accuracy": "accuracy"}
WARM_UP_POSTS = 32


def show(title: str, figure: str) -> None:
    print(f"  {title}: {figure}", flush=True)


def show_scores(runs: list[dict[str, float]]) -> None:
    for key, title in SCORES.items():
        values = pd.Series([100 * one[key] for one in runs])
        show(title, f"{values.mean():.2f}" + (f" ({values.std():.2f})" if len(runs) > 1 else ""))


def run_peer(name: str, python: str, table: Path, test: Path) -> None:
    if name == "int8":
        command("--opt_out", program=[Path(python).with_name("opt_in_out")])
    script, *arguments = (part.format(table=table, test=test) for part in PEERS[name])
    job = command(*arguments, program=[python, Path(__file__).with_name("peers") / script])
    result = json.loads(job.output.splitlines()[-1])
    show_scores([scores_of(test, np.array(result["predicted"]))])
    show("fit", f"{job.seconds:.0f} s")
    if "converting" in result:
        show("of which loading and converting", f"{result['converting']:.0f} s")
    show("predicts", f"{result['predicts']:.1f} posts/s")


def scores_of(test: Path, predicted: np.ndarray) -> dict[str, float]:
    return overall_scores(pd.read_csv(test)["label"].to_numpy(), predicted)


def fit_preset(name: str, seeds: int, table: Path, folder: Path) -> Path:
    """Each of the first three seeds finds more in the cache. Returns the first one's run."""
    shutil.rmtree(folder / "cache", ignore_errors=True)
    titles, runs = ["very first fit", "fit"], [folder / f"{name}-{seed}" for seed in range(seeds)]
    for seed, run in enumerate(runs):
        job = command("fit", "--data", table, "--preset", name, "--seed", seed, "--out", run)
        show(titles.pop(0) if titles else "fit with cached features", f"{job.seconds:.0f} s")
        for pack in folder.glob("cache/poikeras-features/*-*") if titles else ():
            shutil.rmtree(pack)  # The converted encoders stay.
    show_scores([json.loads((run / "metrics.json").read_bytes())["test"] for run in runs])
    show("run folder", f"{sum(file.stat().st_size for file in runs[0].rglob('*')) / 1e6:.0f} MB")
    return runs[0]


def time_run(run: Path, test: Path) -> None:
    posts = pd.read_csv(test, keep_default_na=False)

    def timed(title: str, predict: Callable[[pd.DataFrame], Any]) -> Any:
        answers = [predict(posts[:WARM_UP_POSTS])]
        rate = len(posts) / seconds(lambda: answers.append(predict(posts)))
        show(f"predicts, {title}", f"{rate:.1f} posts/s")
        return answers[-1]

    classifier = poikeras.load(run, verbose=False)
    fast = timed("Python", classifier.predict)
    with serving(run) as address, Client(address, "model") as client, progress.shown(False):
        timed("serve", client.predict)
    with serving(run, "--engine", "tensorflow") as address, Client(address, "model") as client:
        plain = timed("the SavedModel alone", client.predict)["predicted"].to_numpy()
    lead = scores_of(test, fast)["macro_f1"] - scores_of(test, plain)["macro_f1"]
    show("the engines agree on", f"{np.mean(fast == plain):.1%}, and macro F1 {100 * lead:+.2f}")
    for engine in ("litert", "tensorflow"):
        job = command("predict", run, "--text", posts["text"][0], "--engine", engine)
        show(f"one post from the command line, {engine}", f"{job.seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", choices=(*PEERS, *PRESETS))
    parser.add_argument("--data", type=Path, required=True, help="A table with splits.")
    parser.add_argument("--peer-python")
    parser.add_argument("--seeds", type=int, default=3, help="Of our own systems.")
    given = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    rows = read_posts(given.data.resolve(), Layout(), labelled=True).rows
    rows = rows.sample(frac=1, random_state=0)[["text", "image", "label", "split"]]
    with scratch() as folder:
        rows.to_csv(table := folder / "posts.csv", index=False)
        rows.query("split == 'test'").to_csv(test := folder / "test.csv", index=False)
        for name in given.systems:
            print(name, flush=True)
            if name in PEERS:
                run_peer(name, given.peer_python, table, test)
            else:
                time_run(fit_preset(name, given.seeds, table, folder), test)


if __name__ == "__main__":
    main()
