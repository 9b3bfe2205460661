"""Times each verb, and predicting through the command line, Python and gRPC.

    python tools/benchmark.py --data posts.csv --pan pan
    python tools/benchmark.py --data posts.csv --run runs/a

With `--run`, it times only that run's predictions. Use an idle machine, with the encoders already
downloaded. It has a feature cache of its own.
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
from measuring import command, header, phone_photos, row, scratch, seconds, serving

import pan2018
import poikeras
from poikeras import progress
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts


def time_verbs(verbs: dict[str, list[object]]) -> None:
    header("Command", "Seconds")
    for title, arguments in verbs.items():
        row(title, f"{command(*arguments).seconds:.1f}")


def time_post_verbs(table: Path, rows: pd.DataFrame, folder: Path) -> Path:
    run, fast = folder / "run", ["--data", table, "--preset", "fast"]
    text, image = rows.query("image != ''")[["text", "image"]].iloc[0]
    rows[:1000].to_csv(some := folder / "some.csv", index=False)
    time_verbs(
        {
            "`--help`": ["fit", "--help"],
            "`records`": ["records", "--data", table, "--out", folder / "records"],
            "`fit`, cold cache": ["fit", *fast, "--out", run],
            "`fit`, warm cache": ["fit", *fast, "--seed", 1, "--out", folder / "warm"],
            "`compare`, 2 runs": [
                *["compare", *fast, "--fusions", "text,gate", "--seeds", 1],
                *["--out", folder / "compare"],
            ],
            "`tune`, 2 trials": ["tune", *fast, "--trials", 2, "--out", folder / "tune"],
            "`evaluate`, 1,000 posts": ["evaluate", run, "--data", some],
            "`explain`": [
                *["explain", run, "--text", text, "--image", image],
                *["--out", folder / "why.html"],
            ],
            "`export`": ["export", run, "--to", folder / "models"],
        }
    )
    return run


def time_posts(run: Path, rows: pd.DataFrame, folder: Path) -> None:
    classifier = poikeras.load(run, verbose=False)
    import flops

    from poikeras.deploy.bulk import ask
    from poikeras.deploy.client import Client

    rows = rows[["text", "image"]]
    long = [" ".join(rows["text"][start : start + 100]) for start in range(100)]
    samples = {
        "One text": rows[:1].assign(image=""),
        "One text and photo": rows.query("image != ''")[:1],
        "1,000 posts": rows[:1000],
        "100 long texts": rows[:100].assign(text=long, image=""),
        "32 phone photos": rows[:32].assign(image=list(map(str, phone_photos(rows, 32, folder)))),
    }
    tables = [folder / f"sample{n}.csv" for n in range(len(samples))]
    for sample, table in zip(samples.values(), tables, strict=True):
        sample.to_csv(table, index=False)
    peak, work = flops.peak(), flops.needed(classifier.model_, samples["1,000 posts"])

    def show(title: str, times: list[float]) -> None:
        row(title, *map(_clock, times), f"{work / times[2] / peak:.0%}")

    started = time.perf_counter()
    with serving(run) as address, progress.shown(False):
        print(f"\n`serve` was ready in {time.perf_counter() - started:.1f} s.")
        header("Predicting", *samples, f"1,000 posts, of {peak / 1e9:.0f} GFLOP/s")
        remote = ["--server", address, "--model", "model"]
        for title, source in (("Command line", [run]), ("The same, with `--server`", remote)):
            show(title, [command("predict", *source, "--data", table).seconds for table in tables])
        client = Client(address, "model")
        for title, predict in (
            ("Python", classifier.predict_proba),
            ("gRPC", lambda sample: ask(client, read_posts(sample, Layout(), labelled=False))),
        ):
            jobs = [(partial(predict, x), 21 if len(x) == 1 else 1) for x in samples.values()]
            show(title, [seconds(*job) for job in jobs])


def time_authors(corpus: Path, folder: Path) -> None:
    """`corpus` has the folders `train` and `test`."""
    run, test = folder / "authors", corpus / "test"
    time_verbs(
        {
            "`fit --task pan`": ["fit", "--task", "pan", "--data", corpus, "--out", run],
            "`evaluate`": ["evaluate", run, "--data", test],
            "`predict`": ["predict", run, "--data", test, "--out", folder / "authors.csv"],
            "`export`": ["export", run, "--to", folder / "author-models"],
        }
    )
    tira = ["--model", run, "-c", test, "-o", folder / "answers"]
    took = command(*tira, program=[sys.executable, "-m", "pan2018"]).seconds
    row("`python -m pan2018`", f"{took:.1f}")
    with serving(run) as address:
        remote = ["--server", address, "--model", "model", "--out", folder / "served.csv"]
        row("`predict --server`", f"{command('predict', *remote, '--data', test).seconds:.1f}")
    profiler = pan2018.load(run, verbose=False)
    row("Python", f"{seconds(partial(profiler.predict, test)):.1f}")


def _clock(time: float) -> str:
    return f"{time:.1f} s" if time >= 0.3 else f"{1000 * time:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time poikeras through each interface.")
    parser.add_argument("--data", type=Path, help="A table of 1,000 posts or more, with photos.")
    parser.add_argument("--run", type=Path, help="A run that was trained on it.")
    parser.add_argument("--pan", type=Path, help="A PAN corpus, with train and test folders.")
    given = parser.parse_args()
    with scratch() as folder:
        if given.data:
            rows = read_posts(given.data.resolve(), Layout(), labelled=True).rows
            rows = rows[["text", "image", "label"]]
            time_posts(given.run or time_post_verbs(given.data, rows, folder), rows, folder)
        if given.pan:
            time_authors(given.pan, folder)


if __name__ == "__main__":
    main()
