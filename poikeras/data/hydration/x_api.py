"""Looking tweets up through the X API, which charges for each one."""

import json
import os
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import requests
import tenacity

from poikeras import progress
from poikeras.errors import PoikerasError
from poikeras.extras import needs_package

with needs_package("Hydrating tweets", "pip install '.[hydrate]'"):
    import tweepy

TOKEN_VARIABLE = "X_BEARER_TOKEN"
DOLLARS_A_POST = 0.005
# Only the post that a retweet refers to has its whole text and its photo. X sends every post that
# is referred to, and each is a read: a post can reply to one and quote another.
MOST_DOLLARS_A_POST = 3 * DOLLARS_A_POST
IDS_A_CALL = 100
TIMEOUT_SECONDS = 60
ATTEMPTS = 6
LONGEST_WAIT_SECONDS = 16 * 60  # A rate limit's window is 15 minutes.
UNTIMED_LIMIT_SECONDS = 3 * 60  # When X doesn't say, the attempts span a window.
CAP_REACHED = re.compile("usage-capped|spend-?cap", re.IGNORECASE)  # In an error's type or title.
FIELDS = {
    "expansions": [
        "attachments.media_keys",
        "referenced_tweets.id",
        "referenced_tweets.id.attachments.media_keys",
    ],
    "media_fields": ["type", "url", "preview_image_url"],
    "tweet_fields": ["attachments", "note_tweet", "referenced_tweets"],
}


def read_token() -> str:
    """The bearer token, from the environment."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise PoikerasError(
            f"Put your X app's bearer token, and nothing else, in the variable {TOKEN_VARIABLE}. "
            "If you hold the tweets already, name their file with --tweets."
        )
    return token


def drop_unfinished_line(replies: Path) -> None:
    """Creates the file, or drops a last line that a kill cut short."""
    with replies.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


def look_up(ids: Sequence[str], token: str, replies: Path) -> None:
    """Fetches the tweets, and has each call's reply on disk before the next call.

    Args:
        ids: The tweets to pay for.
        token: The bearer token. No log or message gets it.
        replies: The file of JSON lines that the replies are added to.
    """
    # tweepy logs the token that it is given, and sets no timeout, so its session does both.
    client = tweepy.Client("unused", return_type=requests.Response)
    client.session.auth = tweepy.OAuth2BearerHandler(token)
    client.session.request = partial(client.session.request, timeout=TIMEOUT_SECONDS)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_temporary),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=_seconds_to_wait,
        sleep=_sleep,
        reraise=True,
    )
    with replies.open("ab") as file, progress.bar("Looking up", len(ids)) as advance:
        for start in range(0, len(ids), IDS_A_CALL):
            batch = list(ids[start : start + IDS_A_CALL])
            try:
                page = retrying(lambda batch: client.get_tweets(batch, **FIELDS).json(), batch)
            except (tweepy.TweepyException, requests.RequestException) as error:
                raise PoikerasError(
                    f"{_cause(error).replace(token, '...')} What was paid for is in {replies}. "
                    f"Repeat the command to look up the other {len(ids) - start:,} posts."
                ) from None
            file.write(json.dumps(page).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            advance(len(batch))


def _is_capped(error: BaseException) -> bool:
    return isinstance(error, tweepy.HTTPException) and (
        error.response.status_code == 402 or bool(CAP_REACHED.search(error.response.text))
    )


def _is_temporary(error: BaseException) -> bool:
    kinds = (tweepy.TooManyRequests, tweepy.TwitterServerError, requests.RequestException)
    resets_soon = _seconds_to_reset(error) <= LONGEST_WAIT_SECONDS
    return isinstance(error, kinds) and resets_soon and not _is_capped(error)


def _seconds_to_reset(error: Any) -> float:
    if not isinstance(error, tweepy.TooManyRequests):
        return 0
    return error.reset_time - time.time() + 1 if error.reset_time else UNTIMED_LIMIT_SECONDS


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(_seconds_to_reset(error), 2**state.attempt_number)


def _sleep(seconds: float) -> None:
    progress.say(f"X is limiting calls, or not answering. Waiting {progress.clock(seconds)}.")
    time.sleep(seconds)


def _cause(error: Exception) -> str:
    if _is_capped(error):
        return "The X account has no credit left, or has reached its spend cap or monthly cap."
    if isinstance(error, tweepy.TooManyRequests):
        return "X's rate limit did not lift in time."
    said = " ".join(str(error).split())
    if isinstance(error, tweepy.Unauthorized | tweepy.Forbidden):
        return f"X refused the token in {TOKEN_VARIABLE} ({said})."
    return f"The X API failed ({said})."
