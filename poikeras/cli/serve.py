import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from poikeras.cli.options import EngineName
from poikeras.quiet import start_tensorflow

GRACE_SECONDS = 10


def serve(
    base: Annotated[Path, Argument(help="A folder of numbered versions.", show_default=False)],
    model: Annotated[str, Option(help="The name that clients call the model by.")] = "poi",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8500,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    engine: EngineName = None,
) -> None:
    """Serve the newest version over gRPC, with TF Serving's Predict call."""
    start_tensorflow(keras=False)
    from poikeras.deploy.server import start_server

    server, port, version = start_server(base, model, host=host, port=port, engine=engine)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: server.stop(GRACE_SECONDS))
    print(f"Serving {model}, version {version}, at {host}:{port}", flush=True)
    server.wait_for_termination()
