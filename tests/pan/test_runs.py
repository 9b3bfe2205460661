import io
import json
import runpy
import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pan2018
import poikeras
from pan2018.corpus import find_authors
from pan2018.demo import write_demo
from pan2018.encoded import Encoders
from pan2018.features import AuthorFeatures
from pan2018.presets import AuthorConfig
from pan2018.source import open_source
from pan2018.systems import Systems
from pan2018.tweets import read_tweets
from poikeras.deploy.saved import Export
from poikeras.deploy.server import start_server
from poikeras.records.schema import serialize_author
from tests.pan.support import eagerly, write_tweets
from tests.support import IMAGES

CONTACT = "Reach me on 5550104477, or quixote@zanzibar.example, or (@wombatfan)"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """English with a third class and a broken photo, and Spanish, renamed, with no photos.

    The English hikers post one contact, and two English test authors have no tweets.
    """
    folder = write_demo(tmp_path_factory.mktemp("data"), authors=30)
    for split in folder.iterdir():
        shutil.rmtree(split / "ar")
        shutil.rmtree(split / "es" / "photo")
        (split / "es" / "es.txt").rename(split / "xx.txt")
        (split / "es").rename(split / "xx")
        truth = split / "en" / "en.txt"
        truth.write_text(truth.read_text().replace("cook", "<baker>", 5))
    for author in find_authors(folder / "train", labelled=True, languages=["en"]):
        if author.label == "hiker":
            write_tweets(author.xml, [*read_tweets(author.xml), CONTACT])
    testers = find_authors(folder / "test", labelled=False, languages=["en"])
    for author in (
        min(testers, key=lambda a: len(a.photos)),
        max(testers, key=lambda a: len(a.photos)),
    ):
        write_tweets(author.xml, [])
    min((folder / "train").glob("en/photo/*/*")).write_bytes(b"junk")
    return folder


@pytest.fixture(scope="module")
def pan_run(data, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pan-run") / "run"
    pan2018.AuthorProfiler(image_encoder=tiny["image_encoder"], verbose=False).fit(data, out=folder)
    return folder


@pytest.fixture(scope="module")
def export(pan_run):
    return Export(pan_run / "export" / "1")


@pytest.fixture
def loaded_once(export, monkeypatch):
    """The command line would load the run's export anew for each command."""
    monkeypatch.setattr("poikeras.deploy.saved.Export", lambda *_: export)


def read(source):
    return pd.read_csv(source, dtype={"id": str})


def test_the_run_folder(pan_run):
    metrics = json.loads((pan_run / "metrics.json").read_text())
    assert metrics["languages"]["xx"]["test"]["combined"]["accuracy"] > 0.75
    assert metrics["languages"]["xx"]["dev"]["text"]["posts"] in (8, 9, 10)
    assert [s["name"] for s in metrics["languages"]["xx"]["systems"].values()] == [
        "mixed",
        "mixed",
        "majority",
    ]
    page = (pan_run / "report.html").read_text()
    assert "aggregate research" in page
    assert "1 unreadable photo(s)" in page
    assert "<baker>" not in page
    with pytest.raises(poikeras.PoikerasError, match="task pan, not poi"):
        poikeras.load(pan_run)


def test_no_file_of_a_run_holds_a_contact(pan_run):
    contents = [path.read_bytes() for path in pan_run.rglob("*") if path.is_file()]
    for path in ("model.keras", "fingerprints.npz"):
        with zipfile.ZipFile(pan_run / path) as archive:
            contents += map(archive.read, archive.namelist())
    everything = b"\n".join(contents)
    assert b'"reach"' in everything  # The words beside them are terms.
    for piece in ("5550104477", "quixote", "zanzibar", "wombatfan", '"5550"', '"uixo"', '"mbat"'):
        assert piece.encode() not in everything


@pytest.mark.usefixtures("loaded_once")
def test_predict_gives_the_runs_scores_locally_and_through_a_server(cli, pan_run, data):
    expected = read(pan_run / "predictions.csv")
    assert not expected.query("language == 'xx'")["p_<baker>"].any()
    server, port, _ = start_server(pan_run / "export", "pan", host="127.0.0.1", port=0)
    for source in ([pan_run], ["--server", f"127.0.0.1:{port}", "--model", "pan"]):
        table = read(io.StringIO(cli("predict", *source, "--data", data / "test")[1]))
        pd.testing.assert_frame_equal(table, expected, atol=1e-4)
    remote = [
        "predict",
        "--server",
        f"127.0.0.1:{port}",
        "--model",
        "pan",
        "--text",
        "tienda valle cumbre",
    ]
    assert "Name one with --language" in cli(*remote)[2]
    assert "not trained on the language 'fr'" in cli(*remote, "--language", "fr")[2]
    assert "--language once" in cli(*remote, "--language", "en", "--language", "xx")[2]
    assert cli(*remote, "--language", "xx")[1].startswith("Predicted: hiker")
    server.stop(0)


@pytest.mark.usefixtures("loaded_once")
def test_evaluate_gives_the_runs_metrics(cli, pan_run, data):
    report = json.loads(cli("evaluate", pan_run, "--data", data / "test", "--json")[1])
    metrics = json.loads((pan_run / "metrics.json").read_text())
    assert report.pop("languages")["en"] == metrics["languages"]["en"]["test"]
    assert report == metrics["test"]
    assert report["without_text"]["posts"] == 2


@pytest.mark.usefixtures("loaded_once")
def test_evaluate_prints_training_authors_apart(cli, pan_run, data, tmp_path):
    for split in ("train", "test"):
        shutil.copytree(data / split / "xx", tmp_path / "xx", dirs_exist_ok=True)
    (tmp_path / "xx.txt").write_text("".join(path.read_text() for path in data.glob("*/xx.txt")))
    printed = " ".join(cli("evaluate", pan_run, "--data", tmp_path)[1].split())
    for row in ("new, all authors 15", "train, all authors 30", "95% interval", "hiker 7"):
        assert row in printed


@pytest.mark.usefixtures("loaded_once")
def test_shares_are_given_for_each_language(cli, pan_run, data, tmp_path):
    assert cli("predict", pan_run, "--data", data / "test", "--shares", tmp_path / "s.csv")[0] == 0
    shares = pd.read_csv(tmp_path / "s.csv").groupby("group")["share"]
    assert shares.size().to_dict() == {"en": 3, "xx": 2}
    np.testing.assert_allclose(shares.sum(), 1, atol=1e-3)


def test_a_bad_author_marks_only_their_own_row(pan_run, export):
    good = serialize_author("en", ["soup bread"], [IMAGES[1], b"junk"])
    odd = [b"\xffjunk", serialize_author("fr", ["a"]), serialize_author("en", ["a"] * 10_001)]
    reply = export(author=[*odd, serialize_author("en", []), good])
    assert reply["status"].tolist() == [
        b"unreadable",
        b"unknown language",
        b"too large",
        b"ok",
        b"ok",
    ]
    assert reply["photos_used"].tolist() == [0, 0, 0, 0, 1]
    np.testing.assert_allclose(reply["scores"].sum(axis=1), [0, 0, 0, 1, 1], atol=1e-5)
    frequencies = np.array([5, 10, 15]) / 30
    np.testing.assert_allclose(reply["scores"][3], frequencies, atol=1e-6)
    alone = pan2018.load(pan_run).model_({"author": [good]})
    np.testing.assert_allclose(reply["scores"][-1:], alone, atol=1e-5)


@pytest.mark.usefixtures("loaded_once")
def test_the_shared_tasks_xml(pan_run, data, tmp_path, monkeypatch):
    arguments = ["pan2018", "--model", pan_run, "-i", data / "test", "-o", tmp_path]
    monkeypatch.setattr("sys.argv", list(map(str, arguments)))
    with pytest.raises(SystemExit) as stop:
        runpy.run_module("pan2018", run_name="__main__")
    assert stop.value.code == 0
    for row in read(pan_run / "predictions.csv").itertuples():
        assert ElementTree.parse(tmp_path / row.language / f"{row.id}.xml").getroot().attrib == {
            "id": row.id,
            "lang": row.language,
            "gender_txt": row.predicted_text,
            "gender_img": row.predicted_image,
            "gender_comb": row.predicted,
        }


def test_an_account_stays_on_one_side(corpus, tmp_path):
    ids = sorted(path.stem for path in corpus.glob("en/text/*"))
    (tmp_path / "groups").write_text("".join(f"{id}:::{n // 3}\n" for n, id in enumerate(ids)))
    config = AuthorConfig.create(groups=tmp_path / "groups")
    with open_source(corpus, config, photos=False) as source:
        features = AuthorFeatures(source.authors["en"], config, Encoders(config))
        trial = Systems(features, source.members["en"], seed=0).trial
    fitted, held_out = (
        {ids.index(features.authors.ids[row]) // 3 for row in rows}
        for rows in (trial.rows, trial.held_out)
    )
    assert not fitted & held_out
    assert len(fitted) > len(held_out) > 0


def test_a_corpus_with_no_text_is_refused(corpus):
    for xml in corpus.glob("en/text/*"):
        xml.write_text("<author/>")
    with pytest.raises(poikeras.PoikerasError, match="finds no term"):
        pan2018.AuthorProfiler(fusion="text", verbose=False).fit(corpus)


@eagerly()
def test_compare_gives_three_tables_from_records(cli, demo, tiny, tmp_path):
    assert (
        cli(
            "records",
            "--task",
            "pan",
            "--data",
            demo,
            "--language",
            "es",
            "--out",
            tmp_path / "records",
        )[0]
        == 0
    )
    options = ["--image-encoders", tiny["image_encoder"], "--seeds", 2, "--epochs", 2]
    code, out, _ = cli(
        "compare",
        "--task",
        "pan",
        "--data",
        tmp_path / "records",
        "--out",
        tmp_path / "out",
        *options,
    )
    assert (code, out.count("| System | es, dev | es, test |")) == (0, 3)
    systems = pd.read_csv(tmp_path / "out" / "results.csv").groupby("table")["system"].unique()
    assert list(systems["text"]) == ["word_uni", "word_bi", "char", "all_bow", "mixed"]
    assert list(systems["fusion"]) == ["concat", "voting", "gmu"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "pan", "--text-system", "avg_fast"], "--word-vectors en=FILE"),
        (["--task", "pan", "--text-system", "tri"], "Unknown text system"),
        (["--task", "pan", "--word-vectors", "en=a", "--word-vectors", "en=b"], "once for each"),
        (["--task", "pan", "--group", "user"], "It takes --test-data, --groups"),
        (["--language", "en"], "don't apply to the task poi"),
    ],
)
def test_mistakes_leave_nothing(cli, corpus, tmp_path, arguments, message):
    code, _, error = cli("fit", "--data", corpus, "--out", tmp_path / "run", *arguments)
    assert code == 1
    assert message in error
    assert not (tmp_path / "run").exists()
