"""Predicting a table or a corpus of any length: in flat memory, and resuming after a kill."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from poikeras import __version__, progress
from poikeras.data.writers import format_table, require_room, require_writable, write_pieces
from poikeras.deploy.backend import Backend
from poikeras.deploy.bulk import PROBLEM, Queries, ask_chunk, expected_failures
from poikeras.errors import PoikerasError
from poikeras.files import staged


def predict_in_chunks(
    backend: Backend,
    model_id: str,
    chunks: Callable[[], Iterator[Queries]],
    *,
    out: Path | None = None,
    check: Callable[[Queries], object] = lambda _: None,
    each: Callable[[pd.DataFrame], object] = lambda _: None,
    finish: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table,
) -> int:
    """Writes a row for each query, and returns how many.

    Args:
        backend: The model.
        model_id: Tells it from any other.
        chunks: Reads the queries, and is called twice. The first pass finds mistakes before any
            scoring, and takes a digest, so that a killed job's parts serve only the same job.
        out: The file to write. Without it: the screen.
        check: Is shown every chunk before any is scored, and may refuse it.
        each: Is shown every chunk's predictions, in order.
        finish: Gives what to write for a chunk's predictions. A killed job's parts are kept
            without it, so it may differ when the job is resumed.
    """
    if out:
        require_writable(out)
    digest = hashlib.sha256(repr([__version__, model_id, backend.classes]).encode())
    sizes: list[int] = []

    def surveyed() -> Iterator[Queries]:
        for queries in chunks():
            check(queries)
            sizes.append(len(queries))
            if out:
                columns = len([*queries.copied, "predicted", *backend.classes, PROBLEM])
                texts = queries.copied.to_numpy().flat
                require_room(out, rows=sum(sizes), columns=columns, texts=texts)
            digest.update(queries.signature())
            yield queries

    failures = expected_failures(surveyed())
    with _parts_folder(out, digest.hexdigest()[:32]) as folder:
        parts = [folder / f"{number}.parquet" for number in range(len(sizes))]
        done = sum(size for size, part in zip(sizes, parts, strict=True) if part.exists())
        if done:
            progress.say(f"Resuming after {done:,} rows.")
        with progress.bar("Scoring", sum(sizes) - done) as advance:
            for part, queries in zip(parts, chunks(), strict=True):
                if not part.exists():
                    _write_part(backend, queries, part, advance)
                table = pd.read_parquet(part)
                failures.add(table.attrs["problems"])
                each(table)
        failures.report()
        unused = [] if failures.count else [PROBLEM]
        _write((finish(_read_part(part, unused)) for part in parts), out)
    return sum(sizes)


def _write_part(
    backend: Backend, queries: Queries, part: Path, advance: Callable[[int], None]
) -> None:
    table = queries.table(ask_chunk(backend, queries, queries.outputs, advance), backend.classes)
    table.attrs["problems"] = queries.problems()
    with staged(part) as draft:
        table.to_parquet(draft)


def _read_part(part: Path, unused: list[str]) -> pd.DataFrame:
    table = pd.read_parquet(part).drop(columns=unused, errors="ignore")
    table.attrs.clear()  # They name local paths, and a Parquet file would carry them on.
    return table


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
