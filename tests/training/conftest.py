import pytest

from poikeras import estimator
from poikeras.deploy import export
from poikeras.deploy.versions import add_version
from poikeras.training import loop
from poikeras.training.checkpoint import Checkpoint


@pytest.fixture
def empty_exports(monkeypatch):
    """For tests that write a run folder and never read its export, which is the slow part."""
    monkeypatch.setattr(
        estimator, "export_model", lambda _, base: add_version(base, lambda draft: draft.mkdir())
    )


@pytest.fixture
def unchecked_exports(monkeypatch):
    """Real exports, without their replay in a fresh process."""
    monkeypatch.setattr(export, "publish", lambda base, write, **_: add_version(base, write))


@pytest.fixture(scope="session")
def interrupt():
    def interrupt(classifier, table, out, saves):
        """Stops a run just after so many checkpoints, of which there is one at every step."""
        save, left = Checkpoint.save, iter(range(saves - 1))

        def save_then_stop(*arguments):
            save(*arguments)
            if next(left, None) is None:
                raise KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
            patch.setattr(Checkpoint, "save", save_then_stop)
            classifier.fit(table, out=out)

    return interrupt
