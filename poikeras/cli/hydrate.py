from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from poikeras.analysis.display import print_table
from poikeras.cli.options import Names, once
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError


def hydrate(
    ids: Annotated[Path, Argument(help="A table with the column tweet_id.", show_default=False)],
    out: Annotated[Path, Option(help="The folder for the table and the photos.")],
    limit: Annotated[int | None, Option(min=1, help="Take a stratified sample this large.")] = None,
    tweets: Annotated[
        list[Path] | None, Option(help="JSON lines to use in place of the API. May be repeated.")
    ] = None,
    photos: Annotated[bool, Option(help="Download each tweet's photos.")] = True,
    yes: Annotated[bool, Option("--yes", help="Agree to the price without being asked.")] = False,
    id_column: Annotated[Names, Option(help="If not tweet_id or id.", metavar="NAME")] = None,
    label_column: Annotated[
        Names, Option(help="If not category_name or label.", metavar="NAME")
    ] = None,
    encoding: Annotated[str | None, Option(help="Of the file of ids, if not UTF-8.")] = None,
) -> None:
    """Turn tweet ids into a table of posts. The X API's token is read from X_BEARER_TOKEN."""
    import pandas as pd

    from poikeras.data.hydration import job
    from poikeras.data.hydration.ids import read_ids, sample
    from poikeras.data.hydration.x_api import DOLLARS_A_POST

    def agree(posts: int, most_dollars: float) -> bool:
        print(
            f"{posts:,} post(s) to look up, for at most about ${most_dollars:,.2f}. That is "
            f"${posts * DOLLARS_A_POST:,.2f} for them, and the rest for any posts that they "
            "retweet, quote or reply to."
        )
        try:
            return yes or typer.confirm("Go on?")
        except typer.Abort:  # There is no one to ask.
            return False

    named = {"id": once("--id-column", id_column), "label": once("--label-column", label_column)}
    columns = {role: name for role, name in named.items() if name}
    layout = Layout(columns=columns, encoding=encoding or Layout.encoding)
    rows = read_ids(ids, layout)
    if ids.resolve().parent == out.resolve():
        raise PoikerasError(f"{out} holds the file of ids. Choose another --out.")
    rows = sample(rows, limit) if limit else rows
    survival, lost = job.hydrate(rows, out, dumps=tweets or (), photos=photos, agree=agree)

    def share(part: int, whole: int) -> str:
        return "" if pd.isna(whole) or not whole else f"{part / whole:.0%}"

    lines = []
    for row in survival.itertuples():
        ours = [f"{row.ids:,}", f"{row.kept:,}", share(row.kept, row.ids)]
        paper = "" if pd.isna(row.paper_posts) else f"{row.paper_posts:,}"
        paper_images = share(row.paper_with_image, row.paper_posts)
        lines.append([row.label, *ours, share(row.with_image, row.kept), paper, paper_images])
    print_table(["", "Ids", "Kept", "Share", "Image", "Paper", "Image"], lines)
    for reason, count in lost["reason"].value_counts().items():
        print(f"Lost {count:,}: {reason}")
    print(f"The table is {out / 'posts.csv'}. Each loss is in {out / 'lost.csv'}.")
