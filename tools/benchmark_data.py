"""Times building records at two sizes, and turning phone-sized JPEGs into model input.

    python tools/benchmark_data.py --data posts.csv

The large tables and photos are made from that table's. They take about 2 GB while it runs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from poikeras.data.layout import Layout
from poikeras.data.photos import PhotoReader
from poikeras.data.posts import read_posts
from poikeras.deploy.backend import replies
from poikeras.quiet import start_tensorflow
from poikeras.threads import CORES

SIZES = (20_000, 200_000)
PHOTOS = 48
SIDE = 224


def time_records(rows: pd.DataFrame, size: int, folder: Path) -> None:
    rng = np.random.default_rng(size)
    table = rows.sample(size, replace=True, random_state=rng)[["text", "label", "image"]]
    endings = rng.choice(" ".join(rows["text"]).split(), (size, 3))
    table["text"] = [
        " ".join([text, *words]) for text, words in zip(table["text"], endings, strict=True)
    ]
    table.to_csv(folder / "big.csv", index=False)
    verb = ["records", "--data", str(folder / "big.csv"), "--out", str(folder / str(size))]
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "poikeras", *verb], stdout=subprocess.DEVNULL
    ) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit("Building the records failed.")
    seconds, peak = time.perf_counter() - started, usage.ru_maxrss / 1e6  # Linux counts in kB.
    print(f"Records of {size:,} posts: {seconds:.1f} s, peak memory {peak:.2f} GB", flush=True)


def time_photos(sources: list[str], folder: Path) -> None:
    start_tensorflow()
    import tensorflow as tf

    from poikeras.preprocess.images import ImageDecoder

    rng, files = np.random.default_rng(0), [folder / f"{n}.jpg" for n in range(PHOTOS)]
    grain = rng.integers(-8, 9, (3000, 4000, 1), np.int16)  # So that a file is a phone's size.
    for source, file in zip(sources, files, strict=False):
        large = np.asarray(Image.open(source).convert("RGB").resize((4000, 3000))) + grain
        Image.fromarray(large.clip(0, 255).astype(np.uint8)).save(file, quality=90)
    decoder = ImageDecoder(SIDE)
    decode: Any = lambda image: decoder(tf.constant(image))  # noqa: E731

    def pillow() -> object:
        with ThreadPoolExecutor(CORES) as pool:
            return list(pool.map(lambda f: np.asarray(Image.open(f).resize((SIDE, SIDE))), files))

    def ours() -> object:
        # As `predict` reads and batches them, with the decoder in place of the whole model.
        frame = pd.DataFrame({"text": "", "image": files})
        photos = PhotoReader(read_posts(frame, Layout(), labelled=False)).read(range(PHOTOS))
        return list(replies(decode, ({"image": photo} for photo in photos)))

    def rate(job: Callable[[], object]) -> float:
        times = []
        for _ in range(3):
            started = time.perf_counter()
            job()
            times.append(time.perf_counter() - started)
        return PHOTOS / float(np.median(times))

    theirs, mine, size = rate(pillow), rate(ours), np.mean([f.stat().st_size for f in files]) / 1e6
    print(f"12-megapixel JPEGs of {size:.1f} MB, on {CORES} cores:", end=" ")
    print(f"Pillow {theirs:.1f}/s, poikeras {mine:.1f}/s, {mine / theirs:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    rows = read_posts(parser.parse_args().data.resolve(), Layout(), labelled=True).rows
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            time_records(rows, size, Path(folder))
        time_photos([image for image in rows["image"] if image], Path(folder))


if __name__ == "__main__":
    main()
