"""Times each verb for posts, and predicting through the command line, Python and gRPC.

    python tools/benchmark.py --data posts.csv [--objects objects.tsv]
    python tools/benchmark.py --data posts.csv --run runs/a

It trains with `fast`. With `--run`, it times only what uses that run. Use an idle machine, with the
encoders already downloaded. It has a feature cache of its own.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from interfaces import Sample, time_predictions, time_verbs
from measuring import enlarged, phone_photos, scratch

import poikeras
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.deploy.client import Client

TWEETS = 100_000
FIRST_ID = 1_290_000_000_000_000_001


def time_data_verbs(given: argparse.Namespace, rows: pd.DataFrame, folder: Path) -> None:
    """`hydrate` reads a dump, and calls nothing."""
    tweets = enlarged(rows, TWEETS).assign(id=[str(FIRST_ID + 7 * n) for n in range(TWEETS)])
    tweets[["id", "label"]].to_csv(ids := folder / "ids.csv", index=False)
    lines = map(json.dumps, tweets[["id", "text"]].to_dict("records"))
    (dump := folder / "tweets.jsonl").write_text("\n".join(lines))
    verbs: dict[str, list[object]] = {
        "`--help`": ["fit", "--help"],
        "`demo-data`": ["demo-data", "--out", folder / "demo"],
        "`records`": ["records", "--data", given.data, "--out", folder / "records"],
        f"`hydrate`, {TWEETS:,} tweets from a file": [
            *["hydrate", ids, "--tweets", dump, "--no-photos", "--out", folder / "hydrated"]
        ],
    }
    if given.objects:
        verbs["`objects`"] = ["objects", "--data", given.data, "--objects", given.objects]
    time_verbs(verbs)


def time_training(table: Path, folder: Path) -> Path:
    run, fast = folder / "run", ["--data", table, "--preset", "fast"]
    time_verbs(
        {
            "`fit`, empty cache": ["fit", *fast, "--out", run],
            "`compare`, 2 runs": [
                *["compare", *fast, "--fusions", "text,gate", "--seeds", 1],
                *["--out", folder / "compare"],
            ],
            "`tune`, 2 trials": ["tune", *fast, "--trials", 2, "--out", folder / "tune"],
        }
    )
    return run


def time_run(run: Path, rows: pd.DataFrame, folder: Path) -> None:
    classifier = poikeras.load(run, verbose=False)
    long = [" ".join(rows["text"][start : start + 100]) for start in range(100)]
    frames = {
        "One text": rows[:1].assign(image=""),
        "One text and photo": rows.query("image != ''")[:1],
        "1,000 posts": rows[:1000],
        "100 long texts": rows[:100].assign(text=long, image=""),
        "32 phone photos": rows[:32].assign(image=list(map(str, phone_photos(rows, 32, folder)))),
    }
    samples: dict[str, Sample] = {}
    for title, frame in frames.items():
        frame.to_csv(path := folder / f"sample{len(samples)}.csv", index=False)
        samples[title] = Sample(path, frame, len(frame) == 1)
    many, post = samples["1,000 posts"], frames["One text and photo"].iloc[0]
    time_verbs(
        {
            "`evaluate`": ["evaluate", run, "--data", many.path],
            "`explain`": [
                *["explain", run, "--text", post["text"], "--image", post["image"]],
                *["--out", folder / "why.html"],
            ],
            "`review`": ["review", run, "--data", many.path, "--out", folder / "review.csv"],
            "`export`": ["export", run, "--to", folder / "models"],
        }
    )
    time_predictions(run, samples, classifier.predict_proba, Client.predict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="1,000 posts or more.")
    parser.add_argument("--objects", type=Path, help="Its photos' detected objects.")
    parser.add_argument("--run", type=Path, help="A run that was trained on it.")
    given = parser.parse_args()
    rows = read_posts(given.data.resolve(), Layout(), labelled=True).rows
    rows = rows[["text", "image", "label"]]
    with scratch() as folder:
        if not given.run:
            time_data_verbs(given, rows, folder)
        time_run(given.run or time_training(given.data, folder), rows, folder)


if __name__ == "__main__":
    main()
