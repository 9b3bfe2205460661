import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import Run
from poikeras.quiet import start_tensorflow


def export(
    run: Run,
    to: Annotated[Path, Option(help="The model's base folder, as TF Serving sees it.")],
    allow_change: Annotated[
        bool, Option("--allow-change", help="Even if its classes or signature differ.")
    ] = False,
) -> None:
    """Check a run's SavedModel, and add it to a base folder as the next numbered version."""
    from poikeras import run_folder

    if run_folder.read_config(run)["format_version"] == 1:
        # Its export may misread some photos, and hold words of its posts, so it is made anew.
        start_tensorflow()
        from poikeras.deploy.export import export_model
        from poikeras.estimator import read_model

        version = export_model(read_model(run), to, allow_change=allow_change)
    else:
        version = _publish_copy(run_folder.export_of(run), to, allow_change)
    print(f"Exported to {version}.")


def _publish_copy(source: Path, base: Path, allow_change: bool) -> Path:
    from poikeras.deploy.versions import read_classes

    read_classes(source)
    start_tensorflow(keras=False)
    from poikeras.deploy.checks import publish

    return publish(base, lambda draft: shutil.copytree(source, draft), allow_change=allow_change)
