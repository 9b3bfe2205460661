"""Times encoding five photos a post beside one, and predicting a table of many kinds of column.

    python tools/benchmark_albums.py --data rentals/posts.csv

The table needs `title`, `location`, `price_night`, `label`, and five photos joined by | in `image`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command, header, row, scratch, seconds

import poikeras
from poikeras.catalog import find_engine

ENCODED_POSTS = 200
SIZES = (2_100, 21_000)
WITH_PHOTOS = 50  # One predicted post in this many.
COLUMNS = ["--text-column", "title", "--text-column", "location", "--feature-column", "price_night"]


def time_encoding(table: pd.DataFrame, photos: int) -> float:
    from poikeras.posts.choices import with_schema
    from poikeras.posts.source import open_posts
    from poikeras.training.devices import Devices
    from poikeras.training.encoding import encode, load_inputs

    config = poikeras.PostClassifier.task.configure(fusion="image")
    table = table.sample(ENCODED_POSTS, random_state=0)
    table["image"] = table["image"].str[:photos]
    with scratch(), open_posts(table, config, [config.fusion]) as posts:
        config = with_schema(config, posts)
        inputs = load_inputs(config, posts, Devices())
        # The encoder is converted before the clock starts.
        find_engine(config.engine).stand_in(inputs["image"].layers()["image_encoder"])
        return seconds(lambda: encode(config, posts, inputs, np.arange(len(posts))))


def time_predicting(table: pd.DataFrame) -> None:
    table = table.assign(image=table["image"].str[:2].str.join("|"))
    with scratch() as folder:
        file, run = folder / "posts.csv", folder / "run"
        table.sample(100, random_state=0).to_csv(file, index=False)
        command("fit", "--data", file, *COLUMNS, "--preset", "fast", "--out", run)
        header("Rows", "Seconds, with start-up", "Peak memory")
        for size in SIZES:
            large = table.sample(size, replace=True, random_state=0)
            large["image"] = large["image"].where(np.arange(size) % WITH_PHOTOS == 0, "")
            large.to_csv(file, index=False)
            job = command("predict", run, "--data", file, "--out", folder / f"{size}.csv")
            row(f"{size:,}", f"{job.seconds:.1f}", f"{job.gigabytes:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data.resolve()
    table = pd.read_csv(data).dropna(subset="image")
    albums = table["image"].str.split("|")
    table["image"] = [[str(data.parent / name) for name in album] for album in albums]
    time_predicting(table)  # A child's peak memory starts from ours, so it goes first.
    table = table[albums.str.len() == 5]
    one, five = (time_encoding(table, photos) for photos in (1, 5))
    print(f"\nOne photo a post: {one:.1f} s. Five: {five:.1f} s, {five / one:.1f} times as long.")


if __name__ == "__main__":
    main()
