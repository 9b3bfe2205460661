"""The model that a verb asks: a run's export, or a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from poikeras.quiet import start_tensorflow

if TYPE_CHECKING:
    from poikeras.deploy.client import Client
    from poikeras.deploy.saved import Export


def open_run(run: Path) -> "Export":
    from poikeras.run_folder import export_of

    folder = export_of(run)
    start_tensorflow(keras=False)
    from poikeras.deploy.saved import Export

    return Export(folder)


def _server(text: str, *flags: str, **options: Any) -> Any:
    return Option(*flags, help=text, rich_help_panel="Server", **options)


def server_options(
    server: Annotated[str | None, _server("HOST:PORT of a gRPC server, in place of RUN.")] = None,
    model: Annotated[str, _server("The model's name on that server.")] = "poi",
    tls: Annotated[bool, _server("Encrypt, and trust the usual authorities.", "--tls")] = False,
    ca_file: Annotated[Path | None, _server("Encrypt, and trust this PEM file.")] = None,
    deadline: Annotated[float, _server("Seconds that one call may take.", min=0.001)] = 120,
    retries: Annotated[int, _server("Further tries when it is away or busy.", min=0)] = 5,
) -> dict[str, Any]:
    """The arguments of `Client`."""
    options = {"tls": tls, "ca_file": ca_file, "deadline": deadline, "retries": retries}
    return {"address": server, "model": model} | options


def connect(server: dict[str, Any]) -> "Client":
    from poikeras.deploy.client import Client

    return Client(**server)
