"""Against servers that the tests start on loopback."""

import base64
import gzip
import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote_from_bytes, urlsplit

import pytest

from poikeras import PoikerasError, progress
from poikeras.data import downloader, links
from poikeras.data.links import LinkCache, data_uri_bytes, fetch_links
from poikeras.data.photos import FORMATS
from tests.support import encoded, picture

PHOTO = encoded(picture())
BASE64 = base64.b64encode(PHOTO).decode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls.append((self.path, self.headers))
        script = self.server.scripts.get(urlsplit(self.path).path, [self.server.default])
        step = script.pop(0) if len(script) > 1 else script[0]
        with suppress(ConnectionError):
            step(self) if callable(step) else self.reply(*step)

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.calls, self.scripts, self.default = [], {}, (200, PHOTO)

    def link(self, name, *steps):
        """Each call gets the next of the `steps`, and the last one is repeated."""
        if steps:
            self.scripts[f"/{name}"] = list(steps)
        return f"http://{self.address}/{name}"


@pytest.fixture
def start_site():
    sites = []

    def start():
        sites.append(Site())
        threading.Thread(target=sites[-1].serve_forever, args=(0.005,)).start()
        return sites[-1]

    yield start
    for site in sites:
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(start_site):
    return start_site()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("POIKERAS_CACHE", str(tmp_path))
    monkeypatch.setattr(downloader, "BACKOFF_SECONDS", 0)
    monkeypatch.setattr(links, "MAX_BYTES", 10**6)
    return tmp_path / "poikeras-links"


def fetch(url):
    return fetch_links([url])[url]


def hang(handler):
    handler.rfile.read()  # Until the client gives up.


def drip(handler):
    handler.reply(200)
    for _ in range(500):
        handler.wfile.write(b"x")
        time.sleep(0.01)


def test_links_and_uris_are_told_from_paths_and_photos():
    sources = ["http://a/b", "HTTPS://a/b", "Data:,a", "http.jpg", "gs://a/b", b"http://a", ""]
    assert [source for source in sources if links.is_link(source)] == sources[:2]
    assert [source for source in sources if links.is_data_uri(source)] == ["Data:,a"]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@host:8/a@2x.jpg?key=1#b", "https://host:8/a@2x.jpg"),
        ("https://host?key=a@b", "https://host"),
        ("https://me:pa/ss@host/a.jpg", "a malformed link"),
    ],
)
def test_a_shown_link_has_no_secret(url, shown):
    assert links.shown_link(url) == shown


@pytest.mark.parametrize(
    "uri",
    [
        f"data:image/jpeg;base64,{BASE64}",
        f"DATA:;BASE64,{BASE64[:76]}\r\n{BASE64[76:].rstrip('=')}",
        f"data:image/jpeg;base64,{base64.urlsafe_b64encode(PHOTO).decode()}",
        f"data:image/jpeg,{quote_from_bytes(PHOTO)}",
    ],
    ids=["plain", "wrapped", "url-safe", "percent"],
)
def test_a_data_uri_gives_its_bytes(uri):
    assert data_uri_bytes(uri) == PHOTO


@pytest.mark.parametrize(
    ("uri", "cause"),
    [("data:image/png", "no comma"), ("data:;base64,é!", "broken base64"), ("data:,", "empty")],
)
def test_a_broken_data_uri_names_its_cause(uri, cause):
    with pytest.raises(PoikerasError, match=cause):
        data_uri_bytes(uri)


def test_a_link_is_downloaded_once_into_a_private_folder(site, folder, monkeypatch):
    urls = [site.link(name) for name in "aba"]
    files = fetch_links(urls)
    times = [file.stat().st_mtime_ns for file in files.values()]
    assert [file.read_bytes() for file in files.values()] == [PHOTO, PHOTO]
    assert folder.stat().st_mode & 0o777 == 0o700
    with monkeypatch.context() as patch:
        patch.delattr(progress, "bar")
        assert fetch_links(urls) == LinkCache(folder).fetch(urls[:2]) == files
    assert [file.stat().st_mtime_ns for file in files.values()] == times
    assert len(site.calls) == 2
    shutil.rmtree(folder)
    assert [file.stat().st_mtime_ns for file in fetch_links(urls).values()] == times
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("kind", FORMATS)
def test_every_readable_format_counts_as_an_image(kind):
    assert downloader.IMAGE_START.match(encoded(picture(size=(16, 16)), kind))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ((404,), "HTTP 404"),
        ((410,), "HTTP 410"),
        ((200, b"<html>Gone</html>", {"Content-Type": "image/jpeg"}), "not an image"),
        ((200,), "not an image"),
        ((200, PHOTO + bytes(10**6)), "larger than 1 MB"),
        ((200, b"", {"Content-Length": 10**9}), "larger than 1 MB"),
        ((200, gzip.compress(bytes(2 * 10**6)), {"Content-Encoding": "gzip"}), "larger than 1 MB"),
        ((302, b"", {"Location": "file:///no-such.jpg"}), "a redirect to no http or https link"),
    ],
)
def test_a_lasting_failure_is_remembered_on_disk_for_a_time(site, folder, monkeypatch, step, cause):
    url = site.link("a", step, (200, PHOTO))
    assert fetch(url) == fetch(url) == LinkCache(folder).fetch([url])[url] == cause
    assert len(site.calls) == 1
    monkeypatch.setattr(links, "LASTING_FAILURE_SECONDS", 0)
    assert fetch(url).read_bytes() == PHOTO


@pytest.mark.parametrize(
    ("step", "cause", "calls"),
    [
        ((503,), "HTTP 503", 3),
        ((429, b"", {"Retry-After": "soon"}), "HTTP 429", 3),
        ((429, b"", {"Retry-After": "3600"}), "HTTP 429", 1),
        ((200, PHOTO[:99], {"Content-Length": len(PHOTO)}), "the download broke off", 3),
        (lambda handler: None, "no answer (the connection failed)", 3),
        (drip, "slower than 0.2 s", 1),
    ],
)
def test_a_passing_failure_is_remembered_only_by_its_process(
    site, folder, monkeypatch, step, cause, calls
):
    if step is drip:
        monkeypatch.setattr(downloader, "MAX_SECONDS", 0.2)
    url = site.link("a", *[step] * calls, (200, PHOTO))
    assert fetch(url) == fetch(url) == cause
    assert len(site.calls) == calls
    monkeypatch.setattr(downloader, "MAX_SECONDS", 60)
    assert LinkCache(folder).fetch([url])[url].read_bytes() == PHOTO


def test_retries_back_off_and_wait_as_long_as_they_are_asked(site, monkeypatch):
    waits = []
    monkeypatch.setattr(downloader, "BACKOFF_SECONDS", 0.5)
    monkeypatch.setattr("tenacity.sleep_using_event", lambda _: waits.append)
    url = site.link("a", (429, b"", {"Retry-After": "7"}), (500,), (200, PHOTO))
    assert fetch(url).read_bytes() == PHOTO
    assert waits == [7, 1]


def test_headers_that_drip_in_meet_the_deadline_too(site, monkeypatch):
    monkeypatch.setattr(downloader, "MAX_SECONDS", 0.1)
    given_up = threading.Event()

    def drip_headers(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nServer: ")
        for _ in range(500):
            if not given_up.wait(0.01):
                handler.wfile.write(b"x")

    assert fetch(site.link("a", drip_headers)) == "slower than 0.1 s"
    given_up.set()


def test_a_compressed_photo_is_unpacked(site):
    url = site.link("a", (200, gzip.compress(PHOTO), {"Content-Encoding": "gzip"}))
    assert fetch(url).read_bytes() == PHOTO


def test_malformed_links_fail_alone_and_quote_nothing(site):
    broken = ["http://", "http://[?key=secret", "http://me:secret@127.0.0.1:port/a"]
    outcomes = fetch_links([*broken, site.link("a b é")])
    assert [outcomes[url] for url in broken] == ["not a valid link"] * 3
    assert outcomes[site.link("a b é")].read_bytes() == PHOTO


def test_redirects_are_few_and_carry_no_credentials(site, start_site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    other = start_site()
    site.link("a", (302, b"", {"Location": other.link("b"), "Set-Cookie": "seen=1"}))
    assert fetch(f"http://own:login@{site.address}/a").read_bytes() == PHOTO
    assert site.calls[0][1]["Authorization"] == f"Basic {base64.b64encode(b'own:login').decode()}"
    ((_, headers),) = other.calls
    assert not {"Authorization", "Cookie"} & set(headers)
    assert headers["User-Agent"].startswith("poikeras/")
    assert fetch(site.link("loop", (301, b"", {"Location": "/loop"}))) == "more than 5 redirects"


def test_the_environment_names_the_proxy(site, start_site, monkeypatch):
    proxy = start_site()
    monkeypatch.setenv("http_proxy", f"http://{proxy.address}")
    assert fetch(site.link("a")).read_bytes() == PHOTO
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    fetch(site.link("b"))
    assert [path for path, _ in proxy.calls + site.calls] == [site.link("a"), "/b"]


def test_calls_to_one_host_are_parallel_and_capped_across_redirects(site, start_site, monkeypatch):
    monkeypatch.setattr(downloader, "CALLS_TO_A_HOST", 3)
    three_at_once, active, counts = threading.Barrier(3, timeout=10), [], []

    def slow(handler):
        active.append(handler)
        counts.append(len(active))
        three_at_once.wait()
        time.sleep(0.02)
        active.remove(handler)
        handler.reply(200, PHOTO)

    site.default, other = slow, start_site()
    other.default = (302, b"", {"Location": site.link("target")})
    fetch_links(host.link(number) for host in (site, other) for number in range(6))
    assert (len(counts), max(counts)) == (12, 3)


def test_a_silent_host_costs_a_few_timeouts_and_not_one_a_link(site, monkeypatch):
    monkeypatch.setattr(downloader, "SILENT_SECONDS", 0.05)
    site.default = hang
    for chunk in (range(200), range(200, 400)):
        assert set(fetch_links(map(site.link, chunk)).values()) == {"no answer in 0.05 s"}
    assert len(site.calls) <= 3 * (downloader.CALLS_TO_A_HOST + downloader.DOWN_AFTER_UNANSWERED)


def test_a_host_that_was_down_is_called_again_later(site, monkeypatch):
    monkeypatch.setattr(downloader, "DOWN_SECONDS", 0)
    monkeypatch.setattr(links, "PASSING_FAILURE_SECONDS", 0)
    urls = [site.link(number) for number in range(6)]
    site.default = lambda handler: None
    assert all(isinstance(cause, str) for cause in fetch_links(urls).values())
    site.default = (200, PHOTO)
    assert all(file.is_file() for file in fetch_links(urls).values())


def test_a_closed_port_is_a_failure():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}/a?key=secret"
        assert fetch(url) == "no answer (the connection failed)"


def test_a_run_of_server_errors_loses_no_other_link(site):
    failing = [site.link(number, (500,)) for number in range(20)]
    assert fetch_links([*failing, site.link("a")])[site.link("a")].read_bytes() == PHOTO


def test_an_interrupted_job_resumes(site, monkeypatch):
    monkeypatch.setattr(downloader, "CALLS_TO_A_HOST", 1)
    urls, staged = [site.link(number) for number in range(6)], links.staged

    def interrupt_the_fourth(file):
        if len(site.calls) == 4:
            raise KeyboardInterrupt
        return staged(file)

    monkeypatch.setattr(links, "staged", interrupt_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        fetch_links(urls)
    assert all(file.read_bytes() == PHOTO for file in fetch_links(urls).values())
    assert [path for path, _ in site.calls] == ["/0", "/1", "/2", "/3", "/3", "/4", "/5"]


def test_two_jobs_share_the_folder(site, folder):
    urls = [site.link(number) for number in range(10)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: LinkCache(folder).fetch(urls), range(2))
    assert first == second
    assert all(file.read_bytes() == PHOTO for file in first.values())


def test_the_least_recently_used_files_go_unless_a_job_uses_them(site, folder, monkeypatch):
    monkeypatch.setattr(links, "CLOCK_STEP_NS", 0)
    site.default = (200, PHOTO.ljust(10_000))
    ended = LinkCache(folder)
    a, b, c = ended.fetch([site.link(name) for name in "abc"]).values()
    ended._job_lock.release()
    for last_used, file in enumerate([a, b, c]):
        os.utime(file, (last_used, 0))
    living = LinkCache(folder)
    living.fetch([site.link("a")])

    monkeypatch.setenv("POIKERAS_LINKS_GB", "0.000035")
    d = fetch(site.link("d"))
    assert [file.exists() for file in (a, b, c, d)] == [True, False, True, True]
    monkeypatch.setenv("POIKERAS_LINKS_GB", "0")
    (e,) = LinkCache(folder).fetch([site.link("e")]).values()
    assert [file.exists() for file in (a, c, d, e)] == [True, False, True, True]


def test_the_folder_is_not_scanned_for_each_chunk(site, monkeypatch):
    scans = []
    monkeypatch.setattr(LinkCache, "_evict", lambda cache: scans.append(cache) or 0)
    for name in "abc":
        fetch(site.link(name))
    assert len(scans) == 1


@pytest.mark.parametrize("value", ["lots", "-1", "inf"])
def test_a_bad_cap_is_refused(site, monkeypatch, value):
    monkeypatch.setenv("POIKERAS_LINKS_GB", value)
    with pytest.raises(PoikerasError, match="POIKERAS_LINKS_GB must be a number"):
        fetch(site.link("a"))
