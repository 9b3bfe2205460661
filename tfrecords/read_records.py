"""Reads a records folder with TensorFlow alone: `python read_records.py FOLDER train`."""

import json
import sys

import tensorflow as tf

FEATURES = {name: tf.io.FixedLenFeature([], tf.string) for name in ("id", "text", "image")} | {
    "label": tf.io.FixedLenFeature([], tf.int64)
}


def read_split(folder: str, split: str) -> tuple[tf.data.Dataset, list[str]]:
    """The split's posts, in order, and the class that each `label` stands for."""
    with tf.io.gfile.GFile(f"{folder}/manifest.json") as file:
        manifest = json.load(file)
    if manifest["format_version"] != 1:
        raise ValueError(f"This reader knows format version 1. Got {manifest['format_version']}.")
    shards = [f"{folder}/{name}" for name in manifest["splits"][split]["shards"]]
    records = tf.data.TFRecordDataset(shards)
    return records.map(lambda one: tf.io.parse_single_example(one, FEATURES)), manifest["classes"]


if __name__ == "__main__":
    posts, classes = read_split(*sys.argv[1:3])
    for post in posts.take(3).as_numpy_iterator():
        print(
            classes[post["label"]], post["text"].decode(), f"{len(post['image'])} bytes", sep="\t"
        )
