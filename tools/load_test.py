"""Loads a server that you started, whether TF Serving or `poikeras serve`.

    python tools/load_test.py --server localhost:8500 --export models/poi/1 --data posts.csv

`--export` is the version that it serves. Every answer is compared with that export's own.
"""

import argparse
import itertools
import random
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from poikeras import PoikerasError, progress
from poikeras.data.layout import Layout
from poikeras.data.photo_reader import PhotoReader
from poikeras.data.posts import Posts, read_posts
from poikeras.posts.queries import PostQueries
from poikeras.quiet import start_tensorflow

CLIENTS = (1, 8, 32)
DISTINCT_POSTS = 400
BAD_SHARE = 0.1


@dataclass(frozen=True)
class Post:
    text: bytes
    image: bytes
    scores: np.ndarray


def sample(posts: Posts, export: Any) -> tuple[list[Post], list[Post]]:
    """Ordinary posts, and ones with bad bytes."""
    rows = random.Random(0).sample(range(len(posts)), min(DISTINCT_POSTS, len(posts)))
    texts = [posts.rows["text"].iloc[row].encode() for row in rows]
    good = list(zip(texts, PhotoReader(posts).read(rows), strict=True))
    photo = max(image for _, image in good)
    bad = [(b"\xff\xfe", photo), (b"word " * 200_000, b""), (texts[0], b"junk")]
    bad += [(texts[0], photo[: len(photo) // 2]), (b"", b"")]
    good_posts, bad_posts = (
        [Post(t, i, export(text=[t], image=[i])["scores"][0]) for t, i in pairs]
        for pairs in (good, bad)
    )
    return good_posts, bad_posts


def is_right(client: Any, posts: list[Post]) -> bool:
    reply = client(text=[post.text for post in posts], image=[post.image for post in posts])
    expected = np.array([post.scores for post in posts])
    return reply["scores"].shape == expected.shape and np.allclose(
        reply["scores"], expected, atol=1e-4
    )


def latency(connect: Callable[[], Any], posts: list[Post], clients: int, seconds: float) -> str:
    connections = [connect() for _ in range(clients)]
    started = time.perf_counter()

    def work(number: int) -> list[float]:
        times = []
        for post in itertools.islice(itertools.cycle(posts), number * 11, None):
            if (sent := time.perf_counter()) > started + seconds:
                break
            if not is_right(connections[number], [post]):
                raise PoikerasError("The server gave a wrong answer.")
            times.append(time.perf_counter() - sent)
        return times

    with ThreadPoolExecutor(clients) as pool:
        times = list(itertools.chain(*pool.map(work, range(clients))))
    p50, p99 = 1000 * np.percentile(times, [50, 99])
    rate = len(times) / (time.perf_counter() - started)
    return f"| {clients} | {p50:.0f} | {p99:.0f} | {rate:.0f} |"


def soak(client: Any, good: list[Post], bad: list[Post], requests: int, pid: int | None) -> bool:
    def one(number: int) -> str:
        rng = random.Random(number)
        malformed = rng.random() < BAD_SHARE / 5
        try:
            if malformed:
                client(text=[b"no image input"])
                return "wrong"
            pools = [
                bad if rng.random() < BAD_SHARE else good for _ in range(rng.choice([1, 1, 3]))
            ]
            return "right" if is_right(client, list(map(rng.choice, pools))) else "wrong"
        except PoikerasError as error:
            return "refused" if malformed and "INVALID_ARGUMENT" in str(error) else "lost"

    outcomes, memory = [], []
    with ThreadPoolExecutor(8) as pool:
        for numbers in np.array_split(range(requests), 5):
            outcomes += list(pool.map(one, numbers.tolist()))
            if pid:
                memory.append(
                    int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) // 1024
                )
    print({kind: outcomes.count(kind) for kind in ("right", "refused", "wrong", "lost")})
    print(f"The server's memory after each fifth, in MiB: {memory or 'unknown without --pid'}")
    return not {"wrong", "lost"} & set(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", required=True)
    parser.add_argument("--model", default="poi")
    parser.add_argument("--export", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--pid", type=int, help="The server's process, to watch its memory.")
    parser.add_argument("--seconds", type=float, default=15, help="For each number of clients.")
    parser.add_argument("--requests", type=int, default=10_000)
    given = parser.parse_args()
    start_tensorflow(keras=False)
    from poikeras.deploy.bulk import ask
    from poikeras.deploy.client import Client
    from poikeras.deploy.saved import Export

    def connect() -> Client:
        return Client(given.server, given.model, retries=0)

    posts, export = read_posts(given.data, Layout(), labelled=False), Export(given.export)
    good, bad = sample(posts, export)
    print("| Clients | p50, ms | p99, ms | Posts/s |\n|---:|---:|---:|---:|")
    for clients in CLIENTS:
        print(latency(connect, good, clients, given.seconds), flush=True)
    rates = []
    for backend in (export, connect()):
        started = time.perf_counter()
        with progress.shown(False):
            ask(backend, [PostQueries(backend, posts)], ["scores"])
        rates.append(len(posts) / (time.perf_counter() - started))
    print(
        f"Bulk: {rates[0]:.0f} posts/s offline, {rates[1]:.0f} by gRPC ({rates[1] / rates[0]:.0%})"
    )
    sys.exit(not soak(connect(), good, bad, given.requests, given.pid))


if __name__ == "__main__":
    main()
