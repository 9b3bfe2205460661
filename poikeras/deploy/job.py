"""Predicting a table of any length: in flat memory, and resuming after a kill."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd
from filelock import FileLock, Timeout

from poikeras import __version__, progress
from poikeras.data.layout import Layout
from poikeras.data.photos import Failures, PhotoReader
from poikeras.data.posts import Posts
from poikeras.data.tables import format_table
from poikeras.deploy.backend import Backend
from poikeras.deploy.bulk import PROBLEM, chunks_for, photos_for, predict_chunk
from poikeras.errors import PoikerasError
from poikeras.files import staged


def predict_table(
    backend: Backend,
    model_id: str,
    table: Path,
    layout: Layout,
    *,
    keep: Sequence[str] = (),
    out: Path | None = None,
    each: Callable[[pd.DataFrame], object] = lambda _: None,
) -> int:
    """Writes a row for each post to `out`, or to the screen, and returns how many.

    `each` is shown every part of the predictions, in order.

    The table is read twice. The first pass finds its mistakes before any scoring, and takes a
    digest, so that the parts of a killed job are used only for the same posts and model.
    """

    def chunks() -> Iterator[Posts]:
        return chunks_for(backend, table, layout, keep)

    digest = hashlib.sha256(repr([__version__, model_id, backend.classes, keep]).encode())
    sizes: list[int] = []

    def surveyed() -> Iterator[PhotoReader]:
        for posts in chunks():
            photos = photos_for(backend, posts)
            cells = [posts.rows.to_numpy().tolist(), photos.signature]
            digest.update(repr(cells).encode("utf-8", "replace"))
            sizes.append(len(posts))
            yield photos

    failures = Failures(surveyed())
    if not sum(sizes):
        raise PoikerasError(f"{table} has no posts.")
    with _parts_folder(out, digest.hexdigest()[:32]) as folder:
        parts = [folder / f"{number}.parquet" for number in range(len(sizes))]
        done = sum(size for size, part in zip(sizes, parts, strict=True) if part.exists())
        if done:
            progress.say(f"Resuming after {done:,} posts.")
        with progress.bar("Scoring", sum(sizes) - done) as advance:
            for part, posts in zip(parts, chunks(), strict=True):
                failures.add(_score_part(backend, posts, part, advance))
                each(pd.read_parquet(part))
        failures.report()
        if out is None:
            _join(parts, sys.stdout, marked=bool(failures.count))
        else:
            with staged(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                _join(parts, file, marked=bool(failures.count))
    return sum(sizes)


def _score_part(
    backend: Backend, posts: Posts, part: Path, advance: Callable[[int], None]
) -> list[str]:
    """Returns the problems with its photos."""
    photos = photos_for(backend, posts)
    if part.exists():
        marks = pd.read_parquet(part, columns=[PROBLEM])[PROBLEM]
        photos.problems = {row: mark for row, mark in enumerate(marks) if mark}
    else:
        with staged(part) as draft:
            predict_chunk(backend, photos, advance).to_parquet(draft)
    return photos.described()


def _join(parts: Iterable[Path], file: TextIO, *, marked: bool) -> None:
    for number, part in enumerate(parts):
        table = pd.read_parquet(part)
        file.write(
            format_table(table if marked else table.drop(columns=PROBLEM), header=not number)
        )


@contextmanager
def _parts_folder(out: Path | None, digest: str) -> Iterator[Path]:
    """Beside `out`. It is left there if the block fails with any part done."""
    if out is None:
        with tempfile.TemporaryDirectory() as name:
            yield Path(name)
        return
    root = out.with_name(f".{out.name}.unfinished")
    (root / digest).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(root / "lock").acquire(timeout=0)
    except Timeout:
        raise PoikerasError(f"Another job is writing {out}. Choose another --out.") from None
    with lock:
        try:
            yield root / digest
        except BaseException:
            if any(root.glob("*/*.parquet")):
                progress.say("Finished parts are kept. Repeat the command to resume.")
            else:
                shutil.rmtree(root)
            raise
        shutil.rmtree(root)
