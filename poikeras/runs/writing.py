"""Training a run into its folder, so that no failure costs work that was done."""

import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from poikeras import progress
from poikeras.analysis.report import render_report
from poikeras.config.base import Config
from poikeras.deploy import export
from poikeras.encoders.halving import save_model
from poikeras.errors import PoikerasError
from poikeras.files import WorkKept, explaining_a_full_disk, first_line, staged, write_json
from poikeras.runs import folder as run_folder
from poikeras.runs.run import Run
from poikeras.runs.task import Task
from poikeras.training.checkpoint import guarding_other_tasks
from poikeras.training.devices import announcing_devices
from poikeras.training.workspace import Workspace, open_workspace


def train_run(
    task: Task,
    config: Config,
    data: Any,
    out: Path | None,
    *,
    overwrite: bool = False,
    keep: Callable[[Run], object] = lambda _: None,
    earlier: Run | None = None,
) -> Run:
    """Writes the folder `out`, if there is one. `keep` gets the run before anything is written.

    `earlier` is the run in memory that this one replaces.
    """

    def train(workspace: Workspace | None) -> Run:
        run = task.train(config, data, workspace, earlier)
        keep(run)
        return run

    with announcing_devices(), explaining_a_full_disk():
        return train(None) if out is None else write_run(train, out, overwrite, owner=task.name)


def write_run(make: Callable[[Workspace], Run], folder: Path, overwrite: bool, owner: str) -> Run:
    """`owner` is the kind of work that makes the run. It resumes only its own kind."""
    run_folder.check_destination(folder, overwrite=overwrite)
    with (
        explaining_a_full_disk(),
        open_workspace(folder, overwrite=overwrite, owner=owner) as workspace,
    ):
        # A run that has no checkpoint to resume from would otherwise lose its model here.
        has_model = (workspace.draft / run_folder.MODEL).exists()
        if has_model and not workspace.checkpoint.exists() and not overwrite:
            reason = f"An earlier run in {folder} was killed while it exported."
            raise WorkKept(_publish_unfinished(workspace, reason))
        with guarding_other_tasks(workspace):
            run = make(workspace)
            _write_draft(run, workspace.draft)
        try:
            finish(run, workspace.draft)
        except KeyboardInterrupt:
            progress.say(_publish_unfinished(workspace, "The export was interrupted."))
            raise
        except PoikerasError as error:
            raise WorkKept(_publish_unfinished(workspace, str(error))) from error
        run_folder.publish(workspace)
    return run


def _write_draft(run: Run, draft: Path) -> None:
    """Writes what only training can give. The export and the report can be made from it."""
    progress.say("Saving and exporting.")
    shutil.rmtree(draft, ignore_errors=True)
    with staged(draft) as folder:
        folder.mkdir()
        save_model(run.model, folder / run_folder.MODEL)
        write_json(folder / run_folder.METRICS, run.metrics)
        for name, content in run.files.items():
            (folder / name).write_bytes(content)
        write_json(folder / run_folder.CONFIG, run.config)


def finish(run: Run, folder: Path) -> None:
    """Adds the report and the export, if the folder lacks them. Neither stops the other."""
    failures: dict[str, Exception] = {}
    if not (folder / run_folder.REPORT).exists():
        with _noting(failures, "report"), staged(folder / run_folder.REPORT) as draft:
            page = render_report(run.config, run.metrics, run.task.report_template)
            draft.write_text(page, "utf-8")
    if not run_folder.has_export(folder):
        with _noting(failures, "export"):
            export.export_model(run.model, folder / run_folder.EXPORT, run.own_engine)
    if failures:
        lines = [f"The {part} failed: {first_line(error)}." for part, error in failures.items()]
        raise PoikerasError(" ".join(lines)) from next(iter(failures.values()))


@contextmanager
def _noting(failures: dict[str, Exception], part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever it is, it must not cost the trained model.
        failures[part] = error


def _publish_unfinished(workspace: Workspace, reason: str) -> str:
    """Keeps a model that lacks its export or report, and returns what to tell the user."""
    asked, folder = workspace.folder.parent, run_folder.publish(workspace)
    earlier = f", and the earlier run in {asked} is as it was" if folder != asked else ""
    return (
        f"{reason} The trained model and its scores are saved in {folder}{earlier}. "
        f"To complete the run: poikeras finish {shlex.quote(str(folder.absolute()))}"
    )
