"""What the benchmarks share: clocks, table rows, and large inputs made from a real table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

POIKERAS = (sys.executable, "-m", "poikeras")


@dataclass(frozen=True)
class Finished:
    seconds: float
    gigabytes: float  # The peak memory of its largest process.
    output: str


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def command(*arguments: object, program: Sequence[object] = POIKERAS) -> Finished:
    line, started = list(map(str, (*program, *arguments))), time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=errors, text=True) as job,
    ):
        assert job.stdout
        output = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(line)} failed:\n{errors.read()[-2000:]}")
    return Finished(time.perf_counter() - started, usage.ru_maxrss / 1e6, output)  # Linux: kB.


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, which also holds an empty feature cache."""
    with tempfile.TemporaryDirectory() as name:
        os.environ["POIKERAS_CACHE"] = f"{name}/cache"
        yield Path(name)


@contextmanager
def serving(run: Path, *options: str) -> Iterator[str]:
    """Gives the server's address, once it is ready. The model's name is `model`."""
    line = [*POIKERAS, "serve", str(run / "export"), "--model", "model", "--port", "0"]
    with subprocess.Popen([*line, *options], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def enlarged(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """Posts drawn again, each with three more words, so that none is a copy."""
    rng = np.random.default_rng(size)
    table = rows.sample(size, replace=True, random_state=rng)[["text", "label", "image"]]
    endings = rng.choice(" ".join(rows["text"]).split(), (size, 3))
    texts = [" ".join([text, *words]) for text, words in zip(table["text"], endings, strict=True)]
    return table.assign(text=texts)


def phone_photos(rows: pd.DataFrame, count: int, folder: Path) -> list[Path]:
    """The table's first photos, as 12-megapixel JPEGs. Grain gives the files a phone's size."""
    files = [folder / f"{n}.jpg" for n in range(count)]
    grain = np.random.default_rng(0).integers(-8, 9, (3000, 4000, 1), np.int16)
    for source, file in zip(filter(None, rows["image"]), files, strict=False):
        large = np.asarray(Image.open(source).convert("RGB").resize((4000, 3000))) + grain
        Image.fromarray(large.clip(0, 255).astype(np.uint8)).save(file, quality=90)
    return files
