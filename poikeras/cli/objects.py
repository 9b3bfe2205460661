from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.cli.options import with_options
from poikeras.config.posts import PostConfig
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError


@with_options("columns", "encoding", "objects")
def objects(
    options: dict[str, Any], data: Annotated[Path, Option(help="A table of labelled posts.")]
) -> None:
    """List the objects that are in most photos of each class. It needs --objects."""
    from poikeras.data.objects import commonest, read_objects
    from poikeras.data.posts import read_posts

    layout = Layout.of(PostConfig.create(**options)).without("text")
    if not layout.objects:
        raise PoikerasError("Name the file of detected objects with --objects.")
    posts = read_posts(data, layout, labelled=True)
    posts = posts.select(posts.rows["label"] != "")
    photos = zip(posts.label_lists(), map(read_objects, posts.rows["objects"]), strict=True)
    tags = commonest((label, found.tags) for labels, found in photos for label in labels)
    if not tags:
        raise PoikerasError(f"{layout.objects} has no tags. Only files of 10 columns hold them.")
    for label, names in tags.items():
        print(f"{label}: {', '.join(names)}")
