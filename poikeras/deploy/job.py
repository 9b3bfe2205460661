"""Predicting a table of any length: in flat memory, and resuming after a kill."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from poikeras import __version__, progress
from poikeras.data.layout import Layout
from poikeras.data.photos import Failures, PhotoReader
from poikeras.data.posts import KEPT, Posts
from poikeras.data.writers import format_table, require_room, require_writable, write_pieces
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
    check: Callable[[Posts], object] = lambda _: None,
    each: Callable[[pd.DataFrame], object] = lambda _: None,
) -> int:
    """Writes a row for each post to `out`, or to the screen, and returns how many.

    `check` is shown every part of the posts before any is scored, and may refuse them.
    `each` is shown every part of the predictions, in order.

    The table is read twice. The first pass finds its mistakes before any scoring, and takes a
    digest, so that the parts of a killed job are used only for the same posts and model.
    """

    def chunks() -> Iterator[Posts]:
        return chunks_for(backend, table, layout, keep)

    if out:
        require_writable(out)
    digest = hashlib.sha256(repr([__version__, model_id, backend.classes, keep]).encode())
    sizes: list[int] = []

    def surveyed() -> Iterator[PhotoReader]:
        for posts in chunks():
            check(posts)
            sizes.append(len(posts))
            if out:
                _require_room(out, backend, posts, rows=sum(sizes))
            photos = photos_for(backend, posts)
            digest.update(_content(posts, photos))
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
        unused = [] if failures.count else [PROBLEM]
        _write((pd.read_parquet(part).drop(columns=unused) for part in parts), out)
    return sum(sizes)


def _require_room(out: Path, backend: Backend, posts: Posts, *, rows: int) -> None:
    copied = ["id", *(name for name in posts.rows if name.startswith(KEPT))]
    columns = len([*copied, "predicted", *backend.classes, PROBLEM])
    require_room(out, rows=rows, columns=columns, texts=posts.rows[copied].to_numpy().flat)


def _content(posts: Posts, photos: PhotoReader) -> bytes:
    """Changes when a post does. A photo's own bytes stand in it as their digest."""
    cells = [
        hashlib.sha256(cell).digest() if isinstance(cell, bytes) else cell
        for cell in posts.rows.to_numpy().flat
    ]
    return repr([cells, photos.signature]).encode("utf-8", "replace")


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


def _write(pieces: Iterable[pd.DataFrame], out: Path | None) -> None:
    if out:
        write_pieces(pieces, out)
        return
    for number, piece in enumerate(pieces):
        sys.stdout.write(format_table(piece, header=not number))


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
