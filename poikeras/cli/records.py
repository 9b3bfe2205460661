from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import split_options, with_options
from poikeras.data.layout import Layout
from poikeras.files import require_vacant
from poikeras.quiet import start_tensorflow


@with_options(layout=split_options)
def records(
    layout: Layout,
    data: Annotated[Path, Option(help="A CSV or TSV table of labelled posts.")],
    out: Annotated[Path, Option(help="A new folder for the records.")],
) -> None:
    """Write a table as sharded TFRecords, which fit takes as --data."""
    from poikeras.data.photos import PhotoReader
    from poikeras.data.posts import read_posts
    from poikeras.data.splits import split_posts

    require_vacant(out)
    posts = split_posts(read_posts(data, layout, labelled=True), layout.split_seed)
    photos = PhotoReader(posts.posts)
    start_tensorflow()
    from poikeras.records.writer import write_records

    print(write_records(posts, photos, out).summary())
    print(f"The records are in {out}.")
