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
    from poikeras.deploy.versions import read_classes

    source = run_folder.export_of(run)
    read_classes(source)
    start_tensorflow(keras=False)
    from poikeras.deploy.checks import publish

    version = publish(to, lambda draft: shutil.copytree(source, draft), allow_change=allow_change)
    print(f"Exported to {version}.")
