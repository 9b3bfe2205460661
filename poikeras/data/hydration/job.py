"""The hydration folder: the replies that were paid for, and the table that is made from them."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from poikeras.data.hydration import x_api
from poikeras.data.hydration.downloads import download
from poikeras.data.hydration.tweets import Found, read_tweets
from poikeras.data.writers import write_table
from poikeras.errors import PoikerasError
from poikeras.files import is_vacant, read_versioned, stamp, write_json

FORMAT_VERSION = 2
MARKER = "hydration.json"
REPLIES = "replies.jsonl"

# The POI paper's Table 1, over its three splits: tweets, and those with an image.
PAPER = {
    "Arts & Entertainment": (50_456, 25_978),
    "College & University": (26_577, 11_421),
    "Food": (8_269, 3_600),
    "Great Outdoors": (35_589, 17_472),
    "Nightlife Spot": (7_077, 3_270),
    "Professional & Other Places": (37_783, 17_099),
    "Shop & Service": (9_983, 4_074),
    "Travel & Transport": (20_501, 8_299),
}


def hydrate(
    rows: pd.DataFrame,
    folder: Path,
    *,
    dumps: Sequence[Path] = (),
    photos: bool = True,
    agree: Callable[[int, float], bool],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Finds the tweets, and writes `posts.csv`, `survival.csv` and `lost.csv`.

    It returns the last two: a row for each class, and a row for each lost post or photo.

    Args:
        rows: What `read_ids` gives.
        folder: A new folder, or one that an earlier call wrote, whose replies are used again.
        dumps: Files of tweets. With any, the API is not called.
        photos: Whether to download each tweet's photos.
        agree: Gets the number of posts and the highest price in dollars, before any call to the
            API, and says whether to go on.
    """
    wanted = set(rows["id"])
    if not is_vacant(folder):
        read_versioned(folder / MARKER, "hydration", FORMAT_VERSION)
    found = read_tweets(dumps, wanted)
    write_json(folder / MARKER, stamp("hydration", FORMAT_VERSION))
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise PoikerasError(f"Another run is writing to {folder}.") from None
    with lock:
        x_api.drop_unfinished_line(folder / REPLIES)
        paid = read_tweets([folder / REPLIES], wanted)
        waiting = [tweet_id for tweet_id in rows["id"].unique() if tweet_id not in paid]
        if waiting and not dumps:
            if not agree(len(waiting), len(waiting) * x_api.MOST_DOLLARS_A_POST):
                raise PoikerasError("Nothing was spent. Pass --yes to agree without being asked.")
            x_api.look_up(waiting, x_api.read_token(), folder / REPLIES)
            paid = read_tweets([folder / REPLIES], wanted)
        found = Found(found.tweets | paid.tweets, found.refused | paid.refused)
        absent = "not in the files" if dumps else "no answer"
        return _write_tables(rows, found, folder, photos, absent)


def _write_tables(
    rows: pd.DataFrame, found: Found, folder: Path, photos: bool, absent: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`absent` is the reason given for a tweet that was neither found nor refused."""
    if not found.tweets:
        reason = next(iter(found.refused.values()), absent)
        raise PoikerasError(f"None of the {len(rows):,} posts was found ({reason}).")
    urls = {key: tweet.photo_urls for key, tweet in found.tweets.items()}
    downloads = download(urls if photos else {}, folder / "images")
    kept = rows["id"].isin(found.tweets)
    table = rows.rename(columns={"group": "place_id"}).assign(
        text=[found.tweets[key].text if key in found.tweets else "" for key in rows["id"]],
        image=[_image_cell(downloads.get(key, [])) for key in rows["id"]],
    )
    optional = [name for name in ("label", "split", "place_id") if table[name].any()]
    write_table(table.loc[kept, ["id", "text", "image", *optional]], folder / "posts.csv")

    reasons = {
        key: [f"photo: {outcome}" for outcome in outcomes if isinstance(outcome, str)]
        for key, outcomes in downloads.items()
    }
    reasons |= {key: [found.refused.get(key, absent)] for key in rows["id"][~kept]}
    lost = rows[["id", "label"]].assign(reason=rows["id"].map(reasons)).explode("reason").dropna()
    counts = pd.DataFrame({"ids": 1, "kept": kept, "with_image": table["image"] != ""})
    survival = counts.groupby(rows["label"]).sum().reset_index()
    paper = [PAPER.get(label, (None, None)) for label in survival["label"]]
    survival[["paper_posts", "paper_with_image"]] = pd.DataFrame(paper, dtype="Int64")
    write_table(lost, folder / "lost.csv")
    write_table(survival, folder / "survival.csv")
    return survival, lost


def _image_cell(outcomes: list[Path | str]) -> str:
    return "|".join(f"images/{file.name}" for file in outcomes if isinstance(file, Path))
