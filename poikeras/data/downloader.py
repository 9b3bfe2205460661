"""Downloading photos in parallel, within limits of time, of size, and of calls to one host."""

import re
import threading
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

import requests
import tenacity
import urllib3

from poikeras import __version__, progress
from poikeras.errors import PoikerasError

WORKERS = 32
CALLS_TO_A_HOST = 12
SILENT_SECONDS = 15
MAX_SECONDS = 60
ATTEMPTS = 3
BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 30
# A host is taken to be down once so many links in a row have failed for passing causes.
DOWN_AFTER_UNANSWERED = 5
DOWN_AFTER_ERRORS = 100
DOWN_SECONDS = 10 * 60

HEADERS = {
    "User-Agent": f"poikeras/{__version__} (photo downloader) python-requests",
    "Accept": "image/*, */*;q=0.5",
    "Accept-Encoding": "identity",
}
REDIRECT_STATUSES = (301, 302, 303, 307, 308)
BUSY_STATUSES = (408, 425, 429)
PROXY_LOGIN_STATUS = 407
# JPEG, PNG, GIF, WebP, BMP, TIFF in either byte order, and the container of AVIF and HEIF.
IMAGE_START = re.compile(rb"\xff\xd8|\x89PNG|GIF8|RIFF....WEBP|BM|II[*+]|MM\0|....ftyp", re.DOTALL)


class DownloadError(PoikerasError):
    """Its message is a short cause, and holds no part of the link."""


class LastingError(DownloadError):
    """Another try would end the same way."""


class PassingError(DownloadError):
    """Another try may work, once `retry_after` seconds have gone by."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Unanswered(PassingError):
    """The connection failed, or fell silent."""


class Host:
    """Caps the calls to one server, and notices when it is down."""

    def __init__(self) -> None:
        self.calls = threading.Semaphore(CALLS_TO_A_HOST)
        self._failed_links = 0
        self._last_answer = self._down_until = float("-inf")
        self._cause = ""

    def require_up(self) -> None:
        if time.monotonic() < self._down_until:
            raise DownloadError(self._cause)

    def note_answer(self) -> None:
        self._failed_links = 0
        self._last_answer = time.monotonic()
        self._down_until = float("-inf")

    def note_failed_link(self, error: PassingError, first_tried: float) -> None:
        if self._last_answer > first_tried:
            return  # It served other links meanwhile, so the fault is this link's.
        self._failed_links += 1
        most = DOWN_AFTER_UNANSWERED if isinstance(error, Unanswered) else DOWN_AFTER_ERRORS
        if self._failed_links >= most:
            self._cause = str(error)
            self._down_until = time.monotonic() + DOWN_SECONDS


class Downloader:
    """Downloads photos, and remembers which hosts are down.

    Args:
        max_bytes: The largest photo, as it is sent and once it is decompressed.
        redirects: How many redirects a link may take.
    """

    def __init__(self, *, max_bytes: int, redirects: int) -> None:
        self.max_bytes = max_bytes
        self.redirects = redirects
        self._hosts: dict[str, Host] = {}
        # Calls skip the session, which would add cookies and the passwords of ~/.netrc.
        self._adapter = requests.adapters.HTTPAdapter(WORKERS, pool_maxsize=CALLS_TO_A_HOST)
        self._environment = requests.Session().merge_environment_settings

    def download(
        self, urls: Collection[str], keep: Callable[[str, bytes | DownloadError], None]
    ) -> None:
        """Downloads every link, with a progress bar unless there is none.

        Args:
            urls: Distinct links.
            keep: Gets each link with its body or its failure, on several threads at once.
        """
        if not urls:
            return
        queues: defaultdict[str, deque[str]] = defaultdict(deque)
        for url in urls:
            queues[_host_name(url)].append(url)
        stopped = threading.Event()
        bar_lock = threading.Lock()

        def drain(queue: deque[str]) -> None:
            while not stopped.is_set():
                try:
                    url = queue.popleft()
                except IndexError:
                    return
                try:
                    keep(url, self._follow(url, stopped))
                except DownloadError as error:
                    keep(url, error)
                with bar_lock:
                    advance(1)

        with progress.bar("Downloading", len(urls)) as advance, ThreadPoolExecutor(WORKERS) as pool:
            try:
                # A host gets no more threads than it may use, so a slow one holds up no other.
                jobs = [
                    pool.submit(drain, queue)
                    for queue in sorted(queues.values(), key=len, reverse=True)
                    for _ in range(min(len(queue), CALLS_TO_A_HOST))
                ]
                for job in as_completed(jobs):
                    job.result()
            finally:
                stopped.set()
                self._adapter.close()

    def _follow(self, url: str, stopped: threading.Event) -> bytes:
        for _ in range(self.redirects + 1):
            answer = self._call_with_retries(url, stopped)
            if isinstance(answer, bytes):
                return answer
            url = answer
        raise LastingError(f"more than {self.redirects} redirects")

    def _call_with_retries(self, url: str, stopped: threading.Event) -> bytes | str:
        name = _host_name(url)
        if not name:
            raise LastingError("not a valid link")
        host = self._hosts.setdefault(name, Host())

        def attempt() -> bytes | str:
            with host.calls:
                if stopped.is_set():
                    raise InterruptedError
                host.require_up()
                return self._call_within_deadline(url)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_worth_retrying),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_seconds_to_wait,
            sleep=tenacity.sleep_using_event(stopped),
            reraise=True,
        )
        first_tried = time.monotonic()
        try:
            answer = retrying(attempt)
        except PassingError as error:
            host.note_failed_link(error, first_tried)
            raise
        except LastingError:
            host.note_answer()
            raise
        host.note_answer()
        return answer

    def _call_within_deadline(self, url: str) -> bytes | str:
        """A name lookup, or headers that drip in, can't be cut short, so a thread is left to it."""
        answer: Future[bytes | str] = Future()

        def call() -> None:
            try:
                answer.set_result(self._call(url))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        try:
            return answer.result(MAX_SECONDS)
        except TimeoutError:
            raise DownloadError(f"slower than {MAX_SECONDS} s") from None

    def _call(self, url: str) -> bytes | str:
        """The photo, or the link that the server redirects to."""
        deadline = time.monotonic() + MAX_SECONDS
        try:
            request = requests.Request("GET", url, headers=HEADERS).prepare()
            settings = self._environment(url, proxies={}, stream=True, verify=None, cert=None)
            with self._adapter.send(request, timeout=SILENT_SECONDS, **settings) as response:
                if response.status_code in REDIRECT_STATUSES and self.redirects:
                    return _redirect_target(url, response)
                _require_success(response)
                return self._read_photo(response, deadline)
        except DownloadError:
            raise
        # The libraries' own messages quote the link, so none is passed on.
        except requests.exceptions.ProxyError:
            raise Unanswered("no answer from the proxy") from None
        except requests.exceptions.SSLError:
            raise Unanswered("no secure connection (TLS failed)") from None
        except requests.Timeout, urllib3.exceptions.TimeoutError:
            raise Unanswered(f"no answer in {SILENT_SECONDS} s") from None
        except requests.ConnectionError:
            raise Unanswered("no answer (the connection failed)") from None
        except ValueError:  # Not lasting, since the fault may be in the proxy's address.
            raise DownloadError("not a valid link") from None
        except requests.RequestException, urllib3.exceptions.HTTPError:
            raise PassingError("the download broke off") from None

    def _read_photo(self, response: requests.Response, deadline: float) -> bytes:
        declared = response.headers.get("Content-Length", "")
        self._require_size(int(declared) if declared.isdecimal() else 0)
        received = bytearray()
        # `read1` returns whatever has come, so a slow drip can't outlast the deadline.
        while piece := response.raw.read1(65536):
            received += piece
            self._require_size(len(received))
            if time.monotonic() > deadline:
                raise DownloadError(f"slower than {MAX_SECONDS} s")
        body = bytes(received)
        if response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate"):
            with suppress(zlib.error):  # Some servers name an encoding that they didn't apply.
                gzip_or_zlib = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
                body = gzip_or_zlib.decompress(body, self.max_bytes + 1)
            self._require_size(len(body))
        if not IMAGE_START.match(body):
            raise LastingError("not an image")
        return body

    def _require_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise LastingError(f"larger than {self.max_bytes // 10**6} MB")


def _host_name(url: str) -> str:
    """The host with its port. It is empty unless `url` is a well-formed web link."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return ""
    is_web = parts.scheme in ("http", "https")
    return f"{parts.hostname}:{port}" if is_web and parts.hostname else ""


def _redirect_target(url: str, response: requests.Response) -> str:
    location = response.headers.get("Location", "")
    with suppress(UnicodeError):  # Headers are read as Latin-1, but servers send UTF-8.
        location = location.encode("latin-1").decode()
    target = urljoin(url, location)
    if not location or not _host_name(target):
        raise LastingError("a redirect to no http or https link")
    return target


def _require_success(response: requests.Response) -> None:
    status = response.status_code
    cause = f"HTTP {status}"
    if status >= 500 or status in BUSY_STATUSES:
        raise PassingError(cause, _retry_after(response))
    if status == PROXY_LOGIN_STATUS:
        raise DownloadError(cause)
    if status != 200:
        raise LastingError(cause)


def _retry_after(response: requests.Response) -> float:
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except urllib3.exceptions.InvalidHeader, ValueError, OverflowError:
        return 0


def _is_worth_retrying(error: BaseException) -> bool:
    return isinstance(error, PassingError) and error.retry_after <= LONGEST_WAIT_SECONDS


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.retry_after if isinstance(error, PassingError) else 0
    return max(asked, BACKOFF_SECONDS * 2 ** (state.attempt_number - 1))
