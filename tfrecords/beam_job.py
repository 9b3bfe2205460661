"""Builds records, or scores posts, on Apache Beam. The README beside this file shows how.

The launcher reads the table, and leaves each shard's rows in the output's draft folder. Workers
do the slow part, with the functions that `poikeras records` and `poikeras predict` call.
"""

import argparse
import json
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from poikeras.cli.options import once
from poikeras.config.posts import PostConfig
from poikeras.data.layout import ROLES, Layout, column_flag
from poikeras.data.limits import MAX_BYTES
from poikeras.data.links import is_link
from poikeras.data.photo_cells import PhotoCell, as_cell, photos_in
from poikeras.data.photo_reader import Failures, PhotoReader
from poikeras.data.posts import Posts, read_posts
from poikeras.data.splits import split_posts
from poikeras.data.writers import format_table
from poikeras.deploy.bulk import ask_chunk
from poikeras.deploy.saved import Export
from poikeras.errors import PoikerasError
from poikeras.posts import records as writer
from poikeras.posts.queries import PostQueries, read_chunks, schema_of
from poikeras.posts.table_notices import table_notices
from poikeras.records.location import Location, gfile

# Beam's default local runner downloads a program. This one is plain Python.
LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


class Step(beam.DoFn):
    """Makes the file that an element names, from the rows in `work/`. Safe to repeat."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def make(self, path: Location, posts: Posts) -> writer.Written:
        raise NotImplementedError

    def process(self, name: str) -> Iterator[str]:
        posts = pickle.loads((self.folder / "work" / name).read_bytes())  # The launcher wrote it.
        posts.rows["image"] = posts.rows["image"].map(_with_remote_files).astype(object)
        written = self.make(self.folder / name, posts)
        (self.folder / "work" / f"{name}.json").write_json(asdict(written))
        yield name


class WriteShard(Step):
    classes: list[str]

    def make(self, path: Location, posts: Posts) -> writer.Written:
        return writer.write_shard(path, posts, self.classes)


class Score(Step):
    version: str

    def setup(self) -> None:
        self.export = Export(self.version)

    def make(self, path: Location, posts: Posts) -> writer.Written:
        queries = PostQueries(self.export, posts)
        outputs = ask_chunk(self.export, queries, queries.outputs, advance=lambda _: None)
        path.write_text(format_table(queries.table(outputs, self.export.classes)))
        return writer.Written(sum(queries.reader.has_photo()), queries.problems())


def _with_remote_files(cell: PhotoCell) -> PhotoCell:
    return as_cell(map(_fetched, photos_in(cell)))


def _fetched(image: str | bytes) -> str | bytes:
    """A photo in an object store comes as its bytes. One that doesn't come is named later."""
    if isinstance(image, str) and "://" in image and not is_link(image):
        with suppress(PoikerasError):
            if Location(image).is_file():
                with gfile.GFile(image, "rb") as file:
                    return file.read(MAX_BYTES + 1)
    return image


def run(
    step: Step, chunks: Iterable[tuple[str, Posts]], options: PipelineOptions
) -> dict[str, writer.Written]:
    work, names, photos, links = step.folder / "work", [], 0, 0
    gfile.makedirs(str(work))
    for name, posts in chunks:
        with gfile.GFile(str(work / name), "wb") as file:
            file.write(pickle.dumps(posts))
        names.append(name)
        sources = [photo for cell in posts.rows["image"] for photo in photos_in(cell)]
        photos += len(sources)
        links += sum(map(is_link, sources))
    with beam.Pipeline(options=options) as pipeline:
        _ = pipeline | beam.Create(names) | beam.ParDo(step)
    written = {n: writer.Written(**json.loads((work / f"{n}.json").read_bytes())) for n in names}
    failures = Failures(photos, links=links)
    failures.add([problem for part in written.values() for problem in part.problems])
    failures.report()
    gfile.rmtree(str(work))
    return written


def records(
    table: Path, layout: Layout, out: Location, options: PipelineOptions, seed: int
) -> None:
    data = split_posts(read_posts(table, layout, labelled=True), seed)
    with out.building(PhotoReader(data.posts).total_bytes) as draft:
        step = WriteShard(draft)
        step.classes = data.classes
        written = run(step, writer.shards(data), options)
        manifest = writer.manifest_of_shards(data, written)
    manifest.write(out)
    print(manifest.summary(), *table_notices(data), sep="\n")


def predict(
    table: Path,
    layout: Layout,
    out: Location,
    options: PipelineOptions,
    export: str,
    keep: list[str],
) -> None:
    backend = Export(export)
    if "text" not in backend.inputs:
        raise PoikerasError(f"{export} is not a model of posts.")
    chunks = filter(len, read_chunks(backend, table, layout.for_model(schema_of(backend)), keep))
    with out.building(0) as draft:
        step = Score(draft)
        step.version = export if "://" in export else str(Path(export).resolve())
        parts = run(step, ((f"part-{n:05d}.csv", posts) for n, posts in enumerate(chunks)), options)
    (out / "_SUCCESS").write_text("")
    print(f"Wrote {len(parts):,} part(s) to {out}.")


def main() -> None:
    parser = argparse.ArgumentParser(epilog="Any other option goes to Beam.", allow_abbrev=False)
    parser.add_argument("job", choices=["records", "predict"])
    parser.add_argument("--data", type=Path, required=True, help="A table, on this machine.")
    parser.add_argument("--out", required=True, help="A new folder that the workers can write.")
    parser.add_argument("--export", help="To predict: a numbered version's folder.")
    parser.add_argument("--keep", action="append", help="To predict: columns to copy, with commas.")
    parser.add_argument("--encoding", default=Layout.encoding)
    parser.add_argument("--split-seed", type=int, default=0)
    parser.add_argument("--feature-column", action="append", help="For records. May be repeated.")
    parser.add_argument("--label-separator")
    for role in ROLES:
        parser.add_argument(column_flag(role), dest=role, action="append")
    given, rest = parser.parse_known_args()
    if (given.job == "predict") != bool(given.export):
        parser.error("--export goes with predict, and predict needs it")
    options = PipelineOptions(rest)
    standard = options.view_as(StandardOptions)
    standard.runner = standard.runner or LOCAL_RUNNER
    try:
        named = {role: names for role in ROLES if (names := getattr(given, role))}
        repeats = PostConfig.options()["columns"].repeats
        columns = {k: v if k in repeats else once(column_flag(k), v) for k, v in named.items()}
        config = PostConfig.create(
            columns=columns,
            features=given.feature_column if given.job == "records" else None,
            label_separator=given.label_separator,
            encoding=given.encoding,
        )
        keep = [name for name in (once("--keep", given.keep) or "").split(",") if name]
        layout = Layout.of(config)
        job = given.data.resolve(), layout, Location(given.out), options
        if given.job == "records":
            records(*job, given.split_seed)
        else:
            predict(*job, given.export, keep)
    except (PoikerasError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
