"""Whatever stops a run, the work that it has done is kept, and the user is told how to go on."""

import errno
import os
import shlex
import shutil

import pytest
import tensorflow as tf

import poikeras
from poikeras import PoikerasError
from poikeras.deploy import export
from poikeras.runs import folder as run_folder
from poikeras.runs.run import export_of
from poikeras.training import checkpoint

pytestmark = pytest.mark.usefixtures("empty_exports")
CHECKPOINT = "unfinished-run/checkpoint.npz"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture(scope="module")
def majority(make, table):
    return make(fusion="majority").fit(table)


@pytest.fixture(scope="module")
def first_killed(make, table, interrupt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed") / "run"
    interrupt(make(fusion="text"), table, folder, saves=2)
    return folder


@pytest.fixture
def killed(first_killed, tmp_path):
    return shutil.copytree(first_killed, tmp_path / "run")


def test_resuming_with_other_data_or_settings_is_refused(make, table, frame, killed):
    with pytest.raises(PoikerasError, match="differs from this one in: seed"):
        make(fusion="text", seed=5).fit(table, out=killed)
    with pytest.raises(PoikerasError, match="differs from this one in: data"):
        make(fusion="text").fit(frame[1:], out=killed)
    with pytest.raises(PoikerasError, match="differs from this one in: fusion"):
        make(fusion="majority").fit(table, out=killed)
    make(fusion="majority").fit(table, out=killed, overwrite=True)
    assert (killed / "config.json").exists()


def test_resuming_with_an_edited_encoder_is_refused(make, table, tiny, killed, tmp_path):
    encoder = shutil.copytree(tiny["text_encoder"], tmp_path / "encoder")
    vocabulary = encoder / "assets" / "tokenizer" / "vocabulary.txt"
    original = vocabulary.read_text()
    vocabulary.write_text(original.replace("\npizza\n", "\npasta!\n"))
    with pytest.raises(PoikerasError, match=r"differs from this one in: text_encoder\."):
        make(fusion="text", text_encoder=encoder).fit(table, out=killed)
    vocabulary.write_text(original)
    with pytest.raises(PoikerasError, match=r"differs from this one in: seed\."):
        make(fusion="text", text_encoder=encoder, seed=1).fit(table, out=killed)


def test_only_overwrite_lets_other_work_discard_a_checkpoint(cli, majority, killed):
    before = (killed / CHECKPOINT).read_bytes()
    code, _, error = cli("fit", "--task", "pan", "--out", killed)
    assert code == 1
    assert "holds an unfinished run, which differs from this one in: task" in error
    with pytest.raises(PoikerasError, match="holds an unfinished run"):
        majority.save(killed)
    absent = ["--data", killed / "absent", "--overwrite"]
    assert cli("fit", "--task", "pan", "--out", killed, *absent)[0] == 1
    assert (killed / CHECKPOINT).read_bytes() == before
    majority.save(killed, overwrite=True)
    assert not (killed / "unfinished-run").exists()


def test_a_free_name_is_vacant_or_resumable(killed):
    assert run_folder.next_free(killed) == killed
    shutil.move(killed / "unfinished-run", killed / "notes")
    assert run_folder.next_free(killed).name == "run-2"


@pytest.mark.parametrize("kept", [0, 0.5, "zeroed"])
def test_a_damaged_checkpoint_is_named_and_kept(make, table, killed, kept):
    content = (killed / CHECKPOINT).read_bytes()
    if kept == "zeroed":
        content = content[:3000] + bytes(500) + content[3500:]
    else:
        content = content[: int(kept * len(content))]
    (killed / CHECKPOINT).write_bytes(content)
    with pytest.raises(PoikerasError, match=r"checkpoint\.npz is damaged.*overwrite=True"):
        make(fusion="text").fit(table, out=killed)
    assert (killed / CHECKPOINT).read_bytes() == content
    assert make(fusion="majority").fit(table, out=killed, overwrite=True).metrics_["test"]


def test_a_full_disk_keeps_the_last_checkpoint(make, table, killed, monkeypatch):
    before = (killed / CHECKPOINT).read_bytes()
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    monkeypatch.setattr(checkpoint.np, "savez", raising(full))
    with pytest.raises(PoikerasError, match=r"The disk is full.*repeat the command"):
        make(fusion="text").fit(table, out=killed)
    assert (killed / CHECKPOINT).read_bytes() == before


def test_tensorflows_word_of_a_full_disk_is_no_traceback(cli, table, tmp_path, monkeypatch):
    full = tf.errors.ResourceExhaustedError(None, None, "a.tfrecord; No space left on device")
    monkeypatch.setattr(tf.io, "TFRecordWriter", raising(full))
    code, _, error = cli("records", "--data", table, "--out", tmp_path / "records")
    assert code == 1
    assert "Error: The disk is full: a.tfrecord" in error


def test_a_failed_export_leaves_a_run_that_one_command_completes(cli, make, table, tmp_path):
    classifier, out = make(fusion="majority"), tmp_path / "my run"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(PoikerasError) as failure:
        patch.setattr(export, "export_model", raising(RuntimeError("no such op")))
        classifier.fit(table, out=out)
    message, _, command = str(failure.value).partition("To complete the run: poikeras ")
    assert message.startswith("The export failed: no such op.")
    assert poikeras.load(out).metrics_ == classifier.metrics_
    assert (out / "report.html").exists()
    assert cli(*shlex.split(command))[0] == 0
    (out / "export" / "1").rmdir()
    assert export_of(out).is_dir()


@pytest.mark.parametrize("error", [RuntimeError(), KeyboardInterrupt()], ids=repr)
def test_half_a_run_never_replaces_a_whole_one(majority, run, tmp_path, monkeypatch, error):
    earlier = shutil.copytree(run, tmp_path / "run")
    monkeypatch.setattr(export, "export_model", raising(error))
    with pytest.raises((PoikerasError, KeyboardInterrupt), match=r"^$|run-2, and the earlier run"):
        majority.save(earlier, overwrite=True)
    assert {path.name for path in earlier.iterdir()} == {path.name for path in run.iterdir()}
    assert (earlier / "model.keras").read_bytes() == (run / "model.keras").read_bytes()
    assert poikeras.load(tmp_path / "run-2").metrics_ == majority.metrics_


def test_a_model_is_recovered_after_a_kill_in_its_export(majority, make, table, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(export, "export_model", raising(SystemExit()))
        majority.save(tmp_path / "run")
    with pytest.raises(PoikerasError, match=r"killed while it exported.*poikeras finish"):
        make().fit(table, out=tmp_path / "run")
    assert poikeras.load(tmp_path / "run").metrics_ == majority.metrics_
