from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from poikeras.cli.options import (
    AuthorOptions,
    TaskName,
    author_options,
    split_options,
    task_module,
    with_options,
)
from poikeras.data.layout import Layout
from poikeras.files import local_path, require_vacant
from poikeras.quiet import start_tensorflow


@with_options(layout=split_options, authors=author_options)
def records(
    layout: Layout,
    authors: AuthorOptions,
    data: Annotated[Path, Option(help="A table of labelled posts, or a PAN corpus.")],
    out: Annotated[str, Option(help="A new folder, local or such as gs://bucket/records.")],
    task: TaskName = "poi",
) -> None:
    """Write training data as sharded TFRecords, which fit takes as --data."""
    require_vacant(Path(out))
    if other := task_module(task, layout, authors):
        other.records(authors, data, local_path(out))
    else:
        with TemporaryDirectory() as scratch:
            _write_posts(data, layout, out, Path(scratch))
    print(f"The records are in {out}.")


def _write_posts(data: Path, layout: Layout, out: str, scratch: Path) -> None:
    from poikeras.data.overview import crossings
    from poikeras.data.photos import Failures, PhotoReader
    from poikeras.data.recognition import read_labelled
    from poikeras.data.splits import split_posts

    posts = split_posts(read_labelled(data, layout, scratch), layout.split_seed)
    failures = Failures([PhotoReader(posts.posts)])
    start_tensorflow(keras=False)
    from poikeras.records.writer import write_records

    manifest = write_records(posts, failures, out)
    print(manifest.summary(), manifest.class_counts(), *crossings(posts), sep="\n")
