"""Downloading tweets' photos into a hydration folder."""

import re
from collections import defaultdict
from pathlib import Path

from poikeras.data.downloader import Downloader, DownloadError
from poikeras.data.photos import read_photo
from poikeras.errors import PoikerasError
from poikeras.files import staged

# A dump may come from anyone, so its links are followed only to X's own picture hosts.
PHOTO_URL = re.compile(r"https?://([a-z0-9-]+\.twimg\.com/[!-~]*)")
MAX_BYTES = 20_000_000


def download(urls: dict[str, tuple[str, ...]], folder: Path) -> dict[str, list[Path | str]]:
    """Returns, by tweet id, each photo's file or the cause of its failure.

    Args:
        urls: The links of each tweet's photos, by tweet id.
        folder: Where the photos go. One that is there already is not downloaded again.
    """
    folder.mkdir(exist_ok=True)
    outcomes: dict[str, Path | str] = {path.stem: path for path in folder.iterdir()}
    waiting = defaultdict(list)  # The stems of each link. Retweets share their links.
    for tweet_id, links in urls.items():
        for stem, link in zip(_stems(tweet_id, len(links)), links, strict=True):
            if stem in outcomes:
                continue
            if match := PHOTO_URL.fullmatch(link):
                waiting[f"https://{match[1]}"].append(stem)
            else:
                outcomes[stem] = "not a link to twimg.com"

    def keep(link: str, body: bytes | DownloadError) -> None:
        for stem in waiting[link]:
            outcomes[stem] = _save(body, folder, stem) if isinstance(body, bytes) else str(body)

    Downloader(max_bytes=MAX_BYTES, redirects=0).download(waiting, keep)
    return {
        tweet_id: [outcomes[stem] for stem in _stems(tweet_id, len(links))]
        for tweet_id, links in urls.items()
    }


def _stems(tweet_id: str, photos: int) -> list[str]:
    """The names of a tweet's files. The first has no number, as in format version 1."""
    return [f"{tweet_id}-{number}" if number > 1 else tweet_id for number in range(1, photos + 1)]


def _save(body: bytes, folder: Path, stem: str) -> Path | str:
    """The photo's file, without its location tags, or the cause if it can't be read."""
    try:
        photo = read_photo(body)
    except PoikerasError as error:
        return str(error)
    path = folder / f"{stem}.{'jpg' if photo[0] == 0xFF else 'png'}"
    with staged(path) as draft:
        draft.write_bytes(photo)
    return path
