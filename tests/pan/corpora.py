"""Writing small corpora, and reading what a run made of them."""

import io
from xml.etree import ElementTree

import pandas as pd


def write_tweets(xml, tweets):
    author = ElementTree.Element("author")
    for tweet in tweets:
        ElementTree.SubElement(author, "document").text = tweet
    xml.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(author).write(xml, "utf-8")


def add_author(corpus, author_id, label, tweets=(), photos=()):
    write_tweets(corpus / "en" / "text" / f"{author_id}.xml", tweets)
    album = corpus / "en" / "photo" / author_id
    for number, photo in enumerate(photos):
        album.mkdir(parents=True, exist_ok=True)
        (album / f"{number}.jpeg").write_bytes(photo)
    with (corpus / "en" / "en.txt").open("a") as truth:
        truth.write(f"{author_id}:::{label}\n")


def run_table(profiler, name):
    """One of the CSV files that `save` would write, without the cost of an export."""
    return pd.read_csv(io.BytesIO(profiler._run.files[name]), dtype={"id": str})
