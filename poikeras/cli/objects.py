from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import table_options, with_options
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError


@with_options(layout=table_options)
def objects(
    layout: Layout, data: Annotated[Path, Option(help="A table of labelled posts.")]
) -> None:
    """List the objects that are in most photos of each class. It needs --objects."""
    from poikeras.data.objects import commonest, read_objects
    from poikeras.data.posts import read_posts

    if not layout.objects:
        raise PoikerasError("Name the file of detected objects with --objects.")
    layout = replace(layout, reads_text=False)
    rows = read_posts(data, layout, labelled=True).rows.query("label != ''")
    tags = commonest(
        zip(rows["label"], (read_objects(cell).tags for cell in rows["objects"]), strict=True)
    )
    if not tags:
        raise PoikerasError(f"{layout.objects} has no tags. Only files of 10 columns hold them.")
    for label, names in tags.items():
        print(f"{label}: {', '.join(names)}")
