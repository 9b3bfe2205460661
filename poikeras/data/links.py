"""Photos that a table gives as links or as `data:` URIs, and the cache that links are kept in."""

import base64
import functools
import hashlib
import os
import threading
import time
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import platformdirs
from filelock import FileLock, Timeout

from poikeras.data.downloader import Downloader, DownloadError, LastingError
from poikeras.data.limits import MAX_BYTES
from poikeras.errors import PoikerasError
from poikeras.files import staged

SIZE_VARIABLE = "POIKERAS_LINKS_GB"
DEFAULT_GIGABYTES = 10
REDIRECTS = 5
LASTING_FAILURE_SECONDS = 24 * 60 * 60
PASSING_FAILURE_SECONDS = 10 * 60
SLACK = 0.1  # The share of the cap that is freed at once, so that the folder is seldom scanned.
BLOCK_BYTES = 4096  # The least that a file takes on a disk.
CLOCK_STEP_NS = 2 * 10**9  # Some file systems round times by this much.


def is_link(source: str | bytes) -> bool:
    """Whether `source` starts with http:// or https://. Bytes are a photo, and never a link."""
    return isinstance(source, str) and source[:8].lower().startswith(("http://", "https://"))


def is_data_uri(source: str | bytes) -> bool:
    """Whether `source` starts with `data:`. Bytes are a photo, and never a URI."""
    return isinstance(source, str) and source[:5].lower() == "data:"


def shown_link(url: str) -> str:
    """`url` for a message: without its user, password, query and fragment."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # It raises if a password with a stray `/` or `?` is taken for the port.
    except ValueError:
        return "a malformed link"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def data_uri_bytes(uri: str) -> bytes:
    """What the `data:` URI holds. One that is broken raises a short cause."""
    header, comma, payload = uri.partition(",")
    if not comma:
        raise PoikerasError("a data: URI with no comma")
    data = unquote_to_bytes(payload.encode(errors="replace"))
    if header.rpartition(";")[2].strip().lower() == "base64":
        letters = b"".join(data.split()).rstrip(b"=")
        padding = b"=" * (-len(letters) % 4)
        try:
            data = base64.b64decode(letters + padding, altchars=b"-_", validate=True)
        except ValueError:
            raise PoikerasError("a data: URI with broken base64") from None
    if not data:
        raise PoikerasError("an empty data: URI")
    return data


def cache_root() -> Path:
    """The folder of every cache: `$POIKERAS_CACHE`, or else the user's own."""
    root = os.environ.get("POIKERAS_CACHE") or platformdirs.user_cache_dir("poikeras")
    return Path(root).expanduser()


def fetch_links(urls: Iterable[str]) -> dict[str, Path | str]:
    """For each distinct link, the cached file of its photo, or a short cause of its failure.

    Args:
        urls: Links from a table that the user gave, and never from a request to a server. Only
            those that the cache doesn't know are called.
    """
    distinct = list(dict.fromkeys(urls))
    if not distinct:
        return {}
    folder = cache_root().absolute() / "poikeras-links"
    return _cache_of_process(folder, os.getpid()).fetch(distinct)


class LinkCache:
    """One process's use of a folder of downloaded photos, which other processes may share.

    A photo is named by the hash of its link, and a lasting failure by that hash and `.failed`.
    A file's access time is its last use. Each process holds a lock in `jobs/` that is named for
    its start, and no file is evicted that was used since a living process started.

    Args:
        folder: It is made if it isn't there.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cap = _read_cap()
        self._downloader = Downloader(max_bytes=MAX_BYTES, redirects=REDIRECTS)
        self._passing_failures: dict[str, tuple[str, float]] = {}  # The cause, and its expiry.
        self._bytes_until_scan = 0
        self._scan_lock = threading.Lock()
        self._make_folder()
        with FileLock(folder / "jobs" / "eviction"):
            self._started = time.time_ns()
            self._job = folder / "jobs" / f"{self._started}-{uuid.uuid4().hex}.lock"
            self._job_lock = FileLock(self._job, thread_local=False)
            self._job_lock.acquire()

    def fetch(self, urls: list[str]) -> dict[str, Path | str]:
        """As `fetch_links`, for `urls` that are distinct."""
        found = {url: known for url in urls if (known := self._look_up(url))}
        missing = [url for url in urls if url not in found]
        if missing:
            self._make_folder()  # The user may have cleared the cache.

        def keep(url: str, outcome: bytes | DownloadError) -> None:
            found[url] = self._store(url, outcome)

        self._downloader.download(missing, keep)
        return {url: found[url] for url in urls}

    def _make_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds users' photos.
        (self.folder / "jobs").mkdir(exist_ok=True)

    def _file(self, url: str) -> Path:
        return self.folder / hashlib.sha256(url.encode(errors="surrogatepass")).hexdigest()

    def _look_up(self, url: str) -> Path | str | None:
        photo = self._file(url)
        with suppress(FileNotFoundError):
            status = photo.stat()
            if status.st_atime_ns < self._started:
                os.utime(photo, ns=(time.time_ns(), status.st_mtime_ns))
            if status.st_size:  # A power cut can leave an empty file.
                return photo
        failure = photo.with_suffix(".failed")
        with suppress(FileNotFoundError):
            if time.time() - failure.stat().st_mtime < LASTING_FAILURE_SECONDS:
                return failure.read_text(encoding="utf-8")
        cause, expiry = self._passing_failures.get(url, (None, 0))
        return cause if time.monotonic() < expiry else None

    def _store(self, url: str, outcome: bytes | DownloadError) -> Path | str:
        photo = self._file(url)
        if isinstance(outcome, bytes):
            # The content sets the time, so a photo that is downloaded again looks unchanged.
            self._write(photo, outcome, modified=zlib.crc32(outcome) % 10**9)
            return photo
        cause = str(outcome)
        if isinstance(outcome, LastingError):
            self._write(photo.with_suffix(".failed"), cause.encode(), modified=time.time())
        else:
            self._passing_failures[url] = cause, time.monotonic() + PASSING_FAILURE_SECONDS
        return cause

    def _write(self, file: Path, content: bytes, modified: float) -> None:
        with staged(file) as draft:
            draft.write_bytes(content)
            os.utime(draft, (time.time(), modified))
        with self._scan_lock:
            self._bytes_until_scan -= max(len(content), BLOCK_BYTES)
            if self._bytes_until_scan < 0:
                size = self._evict()
                # Files in use may fill the cap, and then it is no use to scan again soon.
                self._bytes_until_scan = max(self.cap - size, int(SLACK * size))

    def _evict(self) -> int:
        """Removes the least recently used files from a folder near its cap. Returns its size."""
        with FileLock(self.folder / "jobs" / "eviction"):
            in_use_since = self._earliest_living_start() - CLOCK_STEP_NS
            files = []
            for entry in os.scandir(self.folder):
                with suppress(FileNotFoundError):  # A draft is renamed at any moment.
                    if entry.is_file():
                        status = entry.stat()
                        size = max(status.st_size, BLOCK_BYTES)
                        files.append((status.st_atime_ns, size, entry.name))
            total = sum(size for _, size, _ in files)
            for last_used, size, name in sorted(files):
                if total <= (1 - SLACK) * self.cap or last_used >= in_use_since:
                    break
                (self.folder / name).unlink(missing_ok=True)
                total -= size
        return total

    def _earliest_living_start(self) -> int:
        """It also removes the locks of the processes that have ended."""
        starts = [self._started]
        for job in set(self.folder.glob("jobs/*.lock")) - {self._job}:
            try:
                with FileLock(job, timeout=0):
                    pass
                job.unlink(missing_ok=True)
            except Timeout:
                starts.append(int(job.name.partition("-")[0]))
        return min(starts)


@functools.cache
def _cache_of_process(folder: Path, process_id: int) -> LinkCache:
    """A forked process gets its own, since it can't share locks and connections."""
    return LinkCache(folder)


def _read_cap() -> int:
    gigabytes = os.environ.get(SIZE_VARIABLE) or DEFAULT_GIGABYTES
    with suppress(ValueError, OverflowError):
        if (cap := int(float(gigabytes) * 1e9)) >= 0:
            return cap
    raise PoikerasError(f"{SIZE_VARIABLE} must be a number, 0 or more. Got {gigabytes!r}.")
