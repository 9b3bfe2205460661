"""Tweets from JSON lines: X API v2 pages, twarc's flattened lines, and v1.1 statuses."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

from poikeras.data.json_files import json_objects
from poikeras.errors import PoikerasError

Json = dict[str, Any]

REASONS = {
    "resource-not-found": "deleted",
    "not-authorized-for-resource": "protected or suspended",
    "resource-unavailable": "withheld or unavailable",
}
STREAM_NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "warning"}


@dataclass(frozen=True)
class Tweet:
    """`photo_urls` is empty for a tweet with no photo."""

    text: str
    photo_urls: tuple[str, ...]


@dataclass
class Found:
    """By id: the tweets, and the reason that X gave for each of the others."""

    tweets: dict[str, Tweet] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)

    def __contains__(self, tweet_id: str) -> bool:
        return tweet_id in self.tweets or tweet_id in self.refused


def read_tweets(paths: Iterable[Path], wanted: Container[str]) -> Found:
    """What the files at `paths` say about the tweets whose ids are `wanted`."""
    found = Found()
    for path in paths:
        for number, line in json_objects(path, parse_int=str):
            try:
                _add(line, wanted, found)
            except (AttributeError, KeyError, TypeError, IndexError) as error:
                raise PoikerasError(
                    f"{path}, row {number}: neither a tweet nor a page of tweets."
                ) from error
    return found


def _add(line: Json, wanted: Container[str], found: Found) -> None:
    for tweet_id, tweet in _tweets(line):
        earlier_photos = found.tweets[tweet_id].photo_urls if tweet_id in found.tweets else ()
        is_fuller = not earlier_photos or len(tweet.photo_urls) > len(earlier_photos)
        if tweet_id in wanted and is_fuller:
            found.tweets[tweet_id] = tweet
    for error in line.get("errors") or []:
        tweet_id = error.get("resource_id") or error.get("value")
        if error.get("resource_type", "tweet") in ("tweet", "post") and tweet_id in wanted:
            kind = error.get("type", "").rpartition("/")[2]
            found.refused[tweet_id] = REASONS.get(kind) or error.get("title") or "refused"


def _tweets(line: Json) -> Iterator[tuple[str, Tweet]]:
    includes = line.get("includes") or {}
    media = {item["media_key"]: item for item in includes.get("media", [])}
    others = {tweet["id"]: tweet for tweet in _tweet_or_post_field(includes, "tweets") or []}
    is_page = line.keys() & {"data", "errors", "meta"} and "id" not in line
    data = (line.get("data") or []) if is_page or line.keys() <= STREAM_NOTICES else line
    for tweet in data if isinstance(data, list) else [data]:
        text, urls = _text(tweet), _photo_urls(tweet, media)
        original = tweet.get("retweeted_status")
        for reference in _tweet_or_post_field(tweet, "referenced_tweets") or []:
            if reference["type"] in ("retweeted", "reposted"):
                original = others.get(reference["id"], reference if "text" in reference else None)
        # A retweet's own text is cut off at 140 characters.
        if original and (start := re.match(r"RT @\w+: ", text)):
            text = start[0] + _text(original)
            urls = max(urls, _photo_urls(original, media), key=len)
        yield tweet.get("id_str") or tweet["id"], Tweet(text, urls)


def _tweet_or_post_field(holder: Json, name: str) -> Any:
    """The field under either name, since X has renamed those that say "tweet" to say "post"."""
    return holder.get(name) or holder.get(name.replace("tweet", "post"))


def _text(tweet: Json) -> str:
    long = _tweet_or_post_field(tweet, "note_tweet") or tweet.get("extended_tweet") or {}
    text = long.get("text") or long.get("full_text") or tweet.get("full_text") or tweet["text"]
    return unescape(text).encode("utf-8", "replace").decode()  # A cut may split an emoji.


def _photo_urls(tweet: Json, media: dict[str, Json]) -> tuple[str, ...]:
    """Every photo, or else the first video's preview."""
    attachments = tweet.get("attachments") or {}
    items = attachments.get("media") or [
        media[key] for key in attachments.get("media_keys", []) if key in media
    ]
    for holder in (tweet.get("extended_tweet") or {}, tweet):
        for name in ("extended_entities", "entities"):
            items = items or (holder.get(name) or {}).get("media") or []
    linked = [item for item in items if _media_url(item)]
    photos = [item for item in linked if item.get("type") == "photo"]
    return tuple(dict.fromkeys(map(_media_url, photos or linked[:1])))


def _media_url(item: Json) -> str:
    # In v1.1, `url` is the tweet's short link.
    keys = ("media_url_https", "media_url", "preview_image_url", "url")
    return next((str(item[key]) for key in keys if item.get(key)), "")
