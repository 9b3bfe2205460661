"""Downloading tweets' photos, in parallel, and within limits."""

import re
import time
from pathlib import Path

import requests
import urllib3

from poikeras import progress
from poikeras.data.photos import read_photo
from poikeras.errors import PoikerasError
from poikeras.files import staged
from poikeras.threads import map_ahead

# A dump may come from anyone, so its links are followed only to X's own picture hosts.
PHOTO_URL = re.compile(r"https?://([a-z0-9-]+\.twimg\.com/[!-~]*)")
MAX_BYTES = 20_000_000
MAX_SECONDS = 60
SILENT_SECONDS = 15
WORKERS = 8


def download(urls: dict[str, str], folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """Returns each photo's file, and each failure's cause, both by tweet id.

    Args:
        urls: Each photo's link, by tweet id.
        folder: Where the photos go. One that is there already is not downloaded again.
    """
    folder.mkdir(exist_ok=True)
    files = {path.stem: path for path in folder.iterdir() if path.stem in urls}
    missing = [tweet_id for tweet_id in urls if tweet_id not in files]
    failures = {}
    with requests.Session() as session, progress.bar("Downloading", len(missing)) as advance:

        def fetch(tweet_id: str) -> None:
            try:
                photo = read_photo(_get(session, urls[tweet_id]))
            except PoikerasError as error:
                failures[tweet_id] = str(error)
                return
            path = folder / f"{tweet_id}.{'jpg' if photo[0] == 0xFF else 'png'}"
            with staged(path) as draft:
                draft.write_bytes(photo)
            files[tweet_id] = path

        for _ in map_ahead(fetch, missing, workers=WORKERS):
            advance(1)
    return files, failures


def _get(session: requests.Session, url: str) -> bytes:
    match = PHOTO_URL.fullmatch(url)
    if not match:
        raise PoikerasError("not a link to twimg.com")
    data, deadline = bytearray(), time.monotonic() + MAX_SECONDS
    try:
        with session.get(
            f"https://{match[1]}",
            headers={"Accept-Encoding": "identity"},
            timeout=SILENT_SECONDS,
            stream=True,
            allow_redirects=False,
        ) as response:
            if response.status_code != 200:
                raise PoikerasError(f"HTTP {response.status_code}")
            # `read1` returns whatever has come, so a slow drip can't outlast the deadline.
            while piece := response.raw.read1(65536):
                data += piece
                if len(data) > MAX_BYTES:
                    raise PoikerasError(f"larger than {MAX_BYTES // 10**6} MB")
                if time.monotonic() > deadline:
                    raise PoikerasError(f"slower than {MAX_SECONDS} s")
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise PoikerasError(f"no answer ({type(error).__name__})") from None
    return bytes(data)
