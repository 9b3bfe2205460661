import pytest

from poikeras.training import loop
from poikeras.training.checkpoint import Checkpoint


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
