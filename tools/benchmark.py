"""Times training, and predicting through the command line, Python and gRPC.

    python tools/benchmark.py --data posts.csv

Run it on an idle machine, with the encoders already downloaded. It uses a cache of its own.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import poikeras
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts

COMMAND = [sys.executable, "-m", "poikeras"]


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def command(*arguments: object) -> float:
    line = [*COMMAND, *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True))


def row(title: str, *cells: str) -> None:
    print(f"| {' | '.join([title, *cells])} |", flush=True)


def time_predictions(run: Path, table: Path, address: str) -> None:
    classifier = poikeras.load(run, verbose=False)
    from poikeras.deploy.bulk import ask
    from poikeras.deploy.client import Client

    posts = read_posts(table, Layout(), labelled=False)
    with_photo = posts.rows["image"] != ""
    samples = [posts.select(rows & (rows.cumsum() == 1)) for rows in (~with_photo, with_photo)]
    samples = [sample if len(sample) else samples[1] for sample in samples]
    row("Predicting", "One text", "One text and photo", f"{len(posts):,} posts")
    row("---", "---:", "---:", "---:")
    for title, source in (("", [run]), (" with --server", ["--server", address])):
        one = ["predict", *source, "--text", samples[1].rows["text"].item()]
        alone, both = command(*one), command(*one, "--image", samples[1].rows["image"].item())
        rate = len(posts) / command("predict", *source, "--data", table)
        row(
            f"Command line{title}, with start-up",
            f"{alone:.1f} s",
            f"{both:.1f} s",
            f"{rate:.0f}/s",
        )
    client = Client(address, "poi")
    for title, predict in (
        ("Python", lambda sample: classifier.predict_proba(sample.rows)),
        ("gRPC", partial(ask, client)),
    ):
        latencies = [seconds(partial(predict, sample), repeats=21) for sample in samples]
        rate = len(posts) / seconds(partial(predict, posts))
        row(title, *(f"{1000 * latency:.0f} ms" for latency in latencies), f"{rate:.0f}/s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time poikeras through each interface.")
    parser.add_argument("--data", type=Path, required=True, help="A table with some photos.")
    parser.add_argument("--preset", default="fast")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["POIKERAS_CACHE"] = str(folder / "cache")
        row("Command", "Seconds")
        row("---", "---:")
        row("`--help`", f"{command('fit', '--help'):.1f}")
        for seed, cache in enumerate(("cold", "warm")):
            options = ["--preset", arguments.preset, "--seed", seed, "--out", folder / cache]
            row(
                f"`fit`, {cache} cache", f"{command('fit', '--data', arguments.data, *options):.0f}"
            )
        print()
        serve = [*COMMAND, "serve", str(folder / "cold" / "export"), "--port", "0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                address = server.stdout.readline().split()[-1]
                time_predictions(folder / "cold", arguments.data, address)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
