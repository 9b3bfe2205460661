"""Times building records at two sizes, and turning phone-sized JPEGs into model input.

    python tools/benchmark_data.py --data posts.csv [--fit]

With `--fit`, it times `fit --preset fast` at those sizes instead. The large tables and photos are
made from that table's. They take about 2 GB while it runs, and the features 5 GB.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import command, enlarged, phone_photos, scratch, seconds
from PIL import Image

from poikeras.data.layout import Layout
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import read_posts
from poikeras.deploy.backend import replies
from poikeras.quiet import start_tensorflow
from poikeras.threads import CORES

SIZES = (20_000, 200_000)
PHOTOS = 48
SIDE = 224
KEPT_PHOTO = 5  # One in this many.
SPLIT = (0.8, 0.1, 0.1)
EPOCHS = 3  # Early stopping would give each size its own number.


def time_records(rows: pd.DataFrame, size: int, folder: Path) -> None:
    enlarged(rows, size).to_csv(folder / "big.csv", index=False)
    job = command("records", "--data", folder / "big.csv", "--out", folder / str(size))
    print(f"Records of {size:,} posts: {job.seconds:.1f} s, peak memory {job.gigabytes:.2f} GB")


def time_fit(rows: pd.DataFrame, size: int, folder: Path) -> None:
    table, run = enlarged(rows, size), folder / str(size)
    table["image"] = table["image"].where(np.arange(size) % KEPT_PHOTO == 0, "")
    # Copies of a photo would otherwise keep their posts in one split.
    table["split"] = np.random.default_rng(0).choice(["train", "dev", "test"], size, p=SPLIT)
    table.to_csv(folder / "big.csv", index=False)
    options = ["--preset", "fast", "--epochs", EPOCHS, "--out", run]
    job = command("fit", "--data", folder / "big.csv", *options)
    summary = json.loads((run / "config.json").read_bytes())["data"]["summary"]
    print(f"{summary} {job.seconds:.0f} s, peak memory {job.gigabytes:.2f} GB", flush=True)


def time_photos(files: list[Path]) -> None:
    start_tensorflow()
    import tensorflow as tf

    from poikeras.preprocess.images import ImageDecoder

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

    theirs, mine = (PHOTOS / seconds(job, repeats=3) for job in (pillow, ours))
    size = np.mean([file.stat().st_size for file in files]) / 1e6
    print(f"12-megapixel JPEGs of {size:.1f} MB, on {CORES} cores:", end=" ")
    print(f"Pillow {theirs:.1f}/s, poikeras {mine:.1f}/s, {mine / theirs:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    rows = read_posts(given.data.resolve(), Layout(), labelled=True).rows
    with scratch() as folder:
        for size in SIZES:
            (time_fit if given.fit else time_records)(rows, size, folder)
        if not given.fit:
            time_photos(phone_photos(rows, PHOTOS, folder))


if __name__ == "__main__":
    main()
