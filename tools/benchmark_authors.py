"""Times each verb for authors, and predicting through the command line, Python and gRPC.

    python tools/benchmark_authors.py --pan pan

The corpus has the folders `train` and `test`. Photos are timed on a model of the demo corpus, so
that this one needs none. Use an idle machine, with the encoders already downloaded.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from interfaces import Sample, clock, time_predictions, time_verbs
from measuring import command, phone_photos, row, scratch

import pan2018
from pan2018.corpus import find_authors, read_contents
from pan2018.demo import write_demo
from poikeras.deploy.client import Client

LONG = 5000  # Tweets.
PHOTOS = 10


def one_author(corpus: Path, language: str, tweets: Sequence[str]) -> Sample:
    author = ElementTree.Element("author")
    for tweet in tweets:
        ElementTree.SubElement(author, "document").text = tweet
    (corpus / language / "text").mkdir(parents=True)
    ElementTree.ElementTree(author).write(corpus / language / "text" / "1.xml", "utf-8")
    return Sample(corpus, corpus, single=True)


def time_run(run: Path, samples: dict[str, Sample]) -> None:
    def by_grpc(client: Client, corpus: Path) -> object:
        return client.predict(corpus)

    time_predictions(run, samples, pan2018.load(run, verbose=False).predict, by_grpc)


def time_texts(corpus: Path, folder: Path) -> None:
    run, test = folder / "run", corpus / "test"
    time_verbs(
        {
            "`records`": ["records", "--task", "pan", "--data", corpus, "--out", folder / "built"],
            "`fit`": ["fit", "--task", "pan", "--data", corpus, "--out", run],
            "`evaluate`": ["evaluate", run, "--data", test],
            "`export`": ["export", run, "--to", folder / "models"],
        }
    )
    tira = ["--model", run, "-c", test, "-o", folder / "answers"]
    took = command(*tira, program=[sys.executable, "-m", "pan2018"]).seconds
    row("`python -m pan2018`", clock(took))
    authors = find_authors(test, labelled=False)
    language = authors[0].language
    own = [c.tweets for c in read_contents([a for a in authors if a.language == language])]
    long = [tweet for tweets in own for tweet in tweets][:LONG]
    samples = {
        f"One author, {len(own[0])} tweets": one_author(folder / "one", language, own[0]),
        f"One author, {len(long):,} tweets": one_author(folder / "long", language, long),
        f"{len(authors):,} authors": Sample(test, test),
    }
    time_run(run, samples)


def time_photos(folder: Path) -> None:
    demo, run = write_demo(folder / "demo"), folder / "photo-run"
    command("fit", "--task", "pan", "--data", demo, "--out", run)
    authors = find_authors(demo / "train", labelled=False)
    sample = one_author(folder / "phone", authors[0].language, ["lunch by the lake"])
    (album := sample.path / authors[0].language / "photo" / "1").mkdir(parents=True)
    sources = [photo for author in authors for photo in author.photos]
    phone_photos(pd.DataFrame({"image": sources}), PHOTOS, album)
    time_run(run, {f"One author, {PHOTOS} phone photos": sample})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pan", type=Path, required=True)
    with scratch() as folder:
        time_texts(parser.parse_args().pan, folder)
        time_photos(folder)


if __name__ == "__main__":
    main()
