"""Writing small corpora, training on them quickly, and reading what a run made of them."""

import io
import warnings
from contextlib import contextmanager
from xml.etree import ElementTree

import pandas as pd
import tensorflow as tf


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
    return pd.read_csv(io.BytesIO(profiler.run_.files[name]), dtype={"id": str})


@contextmanager
def eagerly(on=True):
    """Tracing a step takes far longer than running a few."""
    tf.config.run_functions_eagerly(on)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though")  # tf.data stays a graph.
            yield
    finally:
        tf.config.run_functions_eagerly(False)
