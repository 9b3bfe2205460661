import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import RunFolder
from poikeras.quiet import start_tensorflow
from poikeras.runs.folder import read_config
from poikeras.runs.run import export_of, read_model


def export(
    run: RunFolder,
    to: Annotated[Path, Option(help="The model's base folder, as TF Serving sees it.")],
    allow_change: Annotated[
        bool, Option("--allow-change", help="Even if its classes or signature differ.")
    ] = False,
) -> None:
    """Check a run's SavedModel, and add it to a base folder as the next numbered version."""
    if read_config(run)["format_version"] == 1:
        # Its export may misread some photos, and hold words of its posts, so it is made anew.
        start_tensorflow()
        from poikeras.deploy.export import export_model

        version = export_model(read_model(run), to, allow_change=allow_change)
    else:
        version = _publish_copy(export_of(run), to, allow_change)
    print(f"Exported to {version}.")


def _publish_copy(source: Path, base: Path, allow_change: bool) -> Path:
    from poikeras.deploy.versions import read_classes

    read_classes(source)
    start_tensorflow(keras=False)
    from poikeras.deploy.checks import publish

    return publish(base, lambda draft: shutil.copytree(source, draft), allow_change=allow_change)
