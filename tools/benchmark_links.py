"""Times downloading photos from a slow server on loopback, and then finding them in the cache.

python tools/benchmark_links.py [--links 2000] [--wait-ms 50]
"""

import argparse
import io
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from measuring import header, row, scratch
from PIL import Image

from poikeras.data.links import LinkCache, fetch_links


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, wait_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), PhotoHandler)
        self.wait_seconds = wait_seconds
        self.calls: list[str] = []
        noise = np.random.default_rng(0).integers(0, 256, (360, 480, 3), np.uint8)
        file = io.BytesIO()
        Image.fromarray(noise).save(file, "JPEG")
        self.photo = file.getvalue()


class PhotoHandler(BaseHTTPRequestHandler):
    server: SlowServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.server.calls.append(self.path)
        time.sleep(self.server.wait_seconds)
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.photo)))
        self.end_headers()
        self.wfile.write(self.server.photo)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=2000)
    parser.add_argument("--wait-ms", type=float, default=50)
    options = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    with scratch() as folder, SlowServer(options.wait_ms / 1000) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{n}.jpg" for n in range(options.links)]
        passes = {
            "First time": fetch_links,
            "Again, in the same job": fetch_links,
            "Again, as a new job": LinkCache(folder / "cache" / "poikeras-links").fetch,
        }
        header(f"{len(urls):,} photos of {len(server.photo) // 1000} kB", "Seconds", "Calls")
        for name, fetch in passes.items():
            server.calls.clear()
            started = time.perf_counter()
            outcomes = fetch(urls)
            row(name, f"{time.perf_counter() - started:.2f}", f"{len(server.calls):,}")
            assert all(isinstance(outcome, Path) for outcome in outcomes.values())
        server.shutdown()


if __name__ == "__main__":
    main()
