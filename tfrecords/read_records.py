"""Reads a records folder with TensorFlow alone: `python read_records.py FOLDER train`."""

import json
import sys
from typing import Any

import tensorflow as tf


def features_of(schema: dict[str, Any]) -> dict[str, Any]:
    """With several labels, `label` is a vector. Several photos stay packed in `image`."""
    names = ["id", "text", "image", *(["metadata"] if "metadata" in schema else [])]
    names += [role for role in schema.get("columns", ()) if role.startswith("text_")]
    several = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
    label = several if schema.get("several_labels") else tf.io.FixedLenFeature([], tf.int64)
    return {name: tf.io.FixedLenFeature([], tf.string) for name in names} | {"label": label}


def read_split(folder: str, split: str) -> tuple[tf.data.Dataset, list[str]]:
    """The split's posts, in order, and the class that each `label` stands for."""
    with tf.io.gfile.GFile(f"{folder}/manifest.json") as file:
        manifest = json.load(file)
    if (version := manifest["format_version"]) not in (1, 2):
        raise ValueError(f"This reader knows format versions 1 and 2. Got {version}.")
    features = features_of(manifest.get("schema", {}))
    shards = [f"{folder}/{name}" for name in manifest["splits"][split]["shards"]]
    records = tf.data.TFRecordDataset(shards)
    return records.map(lambda one: tf.io.parse_single_example(one, features)), manifest["classes"]


if __name__ == "__main__":
    posts, classes = read_split(*sys.argv[1:3])
    for post in posts.take(3).as_numpy_iterator():
        label = "|".join(classes[number] for number in post["label"].reshape(-1))
        print(label, post["text"].decode(), f"{len(post['image'])} bytes", sep="\t")
