import json

import numpy as np
import pytest

from poikeras import PoikerasError
from poikeras.training import loop


def same_weights(first, second):
    pairs = zip(first.model_.get_weights(), second.model_.get_weights(), strict=True)
    return all(np.array_equal(a, b) for a, b in pairs)


def test_the_model_learns_and_keeps_its_best_epoch(run):
    metrics = json.loads((run / "metrics.json").read_text())
    history = [row["dev_macro_f1"] for row in metrics["training"]["epochs"]]
    assert metrics["dev"]["macro_f1"] == max(history) > 0.4
    assert list((run / "logs").glob("events.out.tfevents.*"))


def test_early_stopping(make, frame, monkeypatch):
    monkeypatch.setattr(loop, "PATIENCE_STEPS", 0)
    frame["label"] = np.random.default_rng(0).permutation(frame["label"])
    metrics = make(fusion="text", epochs=40, learning_rate=0.01).fit(frame).metrics_
    epochs, best = metrics["training"]["epochs"], metrics["training"]["best_epoch"]
    assert len(epochs) == best + 4 < 40
    assert metrics["dev"]["macro_f1"] == epochs[best - 1]["dev_macro_f1"]


@pytest.mark.parametrize(
    "options", [{"fusion": "gmu"}, {"preset": "best", "fusion": "concat"}], ids=str
)
@pytest.mark.usefixtures("empty_exports")
def test_a_resumed_run_equals_an_unbroken_one(make, table, interrupt, tmp_path, options):
    tmp_path = tmp_path / "proj [2027] *"  # TensorFlow must not read it as a pattern.
    options = options | {"epochs": 3, "learning_rate": 0.02}
    interrupt(make(**options), table, tmp_path / "run", saves=21)  # Within the third epoch.
    assert not (tmp_path / "run" / "config.json").exists()
    steps, assign = [], loop.Loop._require_finite
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop.Loop, "_require_finite", lambda *args: steps.append(assign(*args)))
        resumed = make(**options).fit(table, out=tmp_path / "run")
    assert len(steps) < 9
    unbroken = make(**options).fit(table)
    assert resumed.metrics_ == unbroken.metrics_
    assert same_weights(resumed, unbroken)
    assert not (tmp_path / "run" / "unfinished-run").exists()
    assert len(list((tmp_path / "run" / "logs").iterdir())) == 3  # One file an epoch.


def test_the_seed_decides_the_result(make, table):
    first, again, other = (make(seed=seed, epochs=1).fit(table) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_a_nan_loss_exports_nothing(make, table, tmp_path):
    with pytest.raises(PoikerasError, match="no model was saved or exported"):
        make(fusion="concat", learning_rate=1e30).fit(table, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_time_limit_ends_with_an_export(make, table, tmp_path):
    classifier = make(fusion="text", epochs=1000, time_limit=0.001)
    classifier.fit(table, out=tmp_path / "run")
    assert classifier.metrics_["training"]["stopped_by_time_limit"]
    assert len(classifier.metrics_["training"]["epochs"]) <= 5
    assert (tmp_path / "run" / "export" / "1" / "saved_model.pb").exists()
