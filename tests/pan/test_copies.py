"""Authors who copy each other stay together, and never count as new."""

import shutil

import pytest

import pan2018
from poikeras import PoikerasError
from tests.pan.support import add_author, run_table
from tests.support import encoded, picture

LABELS = ("cook", "hiker")
VIRAL = "everyone is saying this today"
PLACEHOLDER = encoded(picture(999))


def tweets(number):
    return [f"{LABELS[number % 2]} {number} says {n} https://t.co/{number}x{n}" for n in range(8)]


def photos(number):
    return [encoded(picture(2 * number + n)) for n in range(2)]


def write_authors(corpus, numbers, *, with_photos=False):
    for number in numbers:
        album = [*photos(number), PLACEHOLDER] if with_photos else []
        add_author(corpus, f"a{number}f", LABELS[number % 2], [*tweets(number), VIRAL], album)


def fit(corpus, **options):
    return pan2018.AuthorProfiler(fusion="majority", verbose=False).fit(corpus, **options)


def splits(profiler):
    return run_table(profiler, "splits.csv").set_index("id")["split"]


@pytest.fixture(scope="module")
def copied(tmp_path_factory, tiny):
    """A corpus with each kind of copy in both sets, and a model of it."""
    folder = tmp_path_factory.mktemp("copies")
    train, test = folder / "train", folder / "test"
    write_authors(train, range(30), with_photos=True)
    write_authors(test, range(30, 36), with_photos=True)
    for number in range(8):
        add_author(train, f"tweets-{number}", LABELS[number % 2], tweets(number)[2:])
        add_author(train, f"many-{number}", "cook", [*tweets(20), f"and {number} more"])
        add_author(train, f"viral-{number}", LABELS[number % 2], [VIRAL], [PLACEHOLDER])
    for number in range(8, 16):
        smaller = [encoded(picture(2 * number + n).resize((48, 32)), "PNG") for n in range(2)]
        add_author(train, f"photos-{number}", LABELS[number % 2], tweets(100 + number), smaller)
    reposted = [f"RT @someone: {tweet.partition(' https')[0].upper()}" for tweet in tweets(22)]
    add_author(test, "reposts", "cook", reposted)
    add_author(test, "most", "cook", tweets(20)[:6] + tweets(200)[:3])
    add_author(test, "album", "hiker", tweets(201), photos(23))
    add_author(test, "a24f", "cook", tweets(202))
    add_author(test, "account", "hiker", tweets(203))
    add_author(test, "common", "cook", [VIRAL], [PLACEHOLDER])
    (folder / "groups").write_text("a25f:::one\naccount:::one\n")
    profiler = pan2018.AuthorProfiler(fusion="image", image_encoder=tiny["image_encoder"])
    return folder, profiler.fit(folder, groups=folder / "groups")


def test_copies_within_the_training_set_stay_on_one_side(copied):
    table = run_table(copied[1], "splits.csv").query("split in ('train', 'dev')")
    side = table.set_index("id")["split"]
    for number in range(8):
        assert side[f"tweets-{number}"] == side[f"a{number}f"]
        assert side[f"photos-{8 + number}"] == side[f"a{8 + number}f"]
        assert side[f"many-{number}"] == side["a20f"]
    assert set(side.filter(like="viral")) == {"train", "dev"}
    assert 0.15 < (side == "dev").mean() < 0.45


def test_test_authors_who_copy_training_ones_are_not_scored(copied):
    folder, profiler = copied
    table = run_table(profiler, "splits.csv")
    assert list(table.columns) == ["id", "language", "split"]
    copies = set(table["id"][table["split"] == "copy"])
    assert copies == {"reposts", "most", "album", "a24f", "account"}
    assert profiler.metrics_["test"]["posts"] == 7
    assert profiler.metrics_["languages"]["en"]["copies"] == 5
    report = profiler.evaluate(folder / "test")
    assert (report["posts"], report["train"]["posts"]) == (7, 5)
    assert report["accuracy"] == profiler.metrics_["test"]["accuracy"]


def test_training_authors_are_known_by_content_and_not_by_id(copied, tmp_path):
    folder, profiler = copied
    everyone = profiler.evaluate(folder / "train")
    assert (everyone.keys(), everyone["posts"]) == ({"posts", "train"}, 0)
    assert everyone["train"]["posts"] == 62
    add_author(tmp_path, "fewer", "cook", tweets(28)[3:])
    add_author(tmp_path, "more", "hiker", tweets(29) + tweets(301)[:4])
    add_author(tmp_path, "a28f", "cook", [*tweets(300), VIRAL], [PLACEHOLDER])
    report = profiler.evaluate(tmp_path)
    assert (report["posts"], report["train"]["posts"]) == (1, 2)
    assert report["classes"]["cook"]["posts"] == 1


def test_a_run_without_fingerprints_says_that_it_cant_tell(copied, monkeypatch):
    folder, profiler = copied
    monkeypatch.delitem(profiler.run_.files, "fingerprints.npz")
    with pytest.warns(UserWarning, match="can't tell"):
        assert profiler.evaluate(folder / "test")["posts"] == 12


def test_a_test_set_of_copies_gives_no_test_score(tmp_path, capsys):
    write_authors(tmp_path / "train", range(8))
    shutil.copytree(tmp_path / "train", tmp_path / "test")
    assert "test" not in pan2018.AuthorProfiler(fusion="majority").fit(tmp_path).metrics_
    assert "8 of 8 test author(s) copy training authors" in capsys.readouterr().err


def test_serial_numbers_in_both_sets_are_no_copies(tmp_path):
    for split, start in (("train", 0), ("test", 10)):
        for number in range(6):
            add_author(
                tmp_path / split, f"user{number}", LABELS[number % 2], tweets(start + number)
            )
    assert fit(tmp_path).metrics_["test"]["posts"] == 6


def test_further_authors_and_copies_move_no_one(tmp_path):
    write_authors(tmp_path, range(60))
    before = splits(fit(tmp_path))
    write_authors(tmp_path, range(60, 66))
    for number in range(6):
        add_author(tmp_path, f"0{number}", LABELS[number % 2], tweets(number))
    assert splits(fit(tmp_path))[before.index].equals(before)


def test_a_class_of_one_author_and_their_copies_is_refused(tmp_path):
    write_authors(tmp_path, range(12))
    for name in ("one", "two"):
        add_author(tmp_path, name, "baker", tweets(50))
    with pytest.raises(PoikerasError, match=r"'baker' is too small.*copy each other"):
        fit(tmp_path)
