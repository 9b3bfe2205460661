import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from poikeras import PoikerasError
from poikeras.training.cache import Cache, Store
from tests.support import encoded, picture, python

ROWS = [(2, np.ones((3, 4), np.float16)), (0, np.arange(4, dtype=np.float16)[None])]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POIKERAS_CACHE", str(tmp_path / "cache"))
    return Cache()


def never():
    raise AssertionError("This should have come from the cache.")


def test_arrays_come_back_by_post(cache):
    cache.fetch(cache.entry("a"), 3, lambda: ROWS)
    store = cache.fetch(cache.entry("a"), 3, never)
    assert store.lengths.tolist() == [1, 0, 3]
    for post, array in ROWS:
        np.testing.assert_array_equal(store[post], array)


def test_a_killed_writer_leaves_nothing_behind(cache):
    script = (
        "import os, numpy; from poikeras.training.cache import Cache\n"
        "def rows():\n yield 0, numpy.zeros((9999, 4)); os._exit(9)\n"
        "cache = Cache(); cache.fetch(cache.entry('a'), 3, rows)"
    )
    assert python("-c", script).returncode == 9
    assert len(list(cache.root.rglob("values.bin"))) == 1
    assert cache.fetch(cache.entry("a"), 3, lambda: ROWS).lengths.tolist() == [1, 0, 3]
    assert list(cache.root.rglob("values.bin")) == [cache.entry("a") / "values.bin"]


def test_a_damaged_entry_is_computed_again(cache):
    def assert_whole():
        store = cache.fetch(cache.entry("a"), 3, lambda: ROWS)
        assert store.lengths.tolist() == [1, 0, 3]
        for post, array in ROWS:
            np.testing.assert_array_equal(store[post], array, strict=True)

    assert_whole()
    rng = np.random.default_rng(0)
    for file in sorted(cache.entry("a").iterdir()):
        content = file.read_bytes()
        edits = [content[:6], bytes(len(content)), b""]
        for at in rng.integers(len(content), size=8):
            edits.append(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        for edited in edits:
            file.write_bytes(edited)
            assert_whole()
            assert file.read_bytes() == content
        file.unlink()
        assert_whole()


def test_two_runs_side_by_side_compute_once(cache):
    calls = []

    def slow():
        calls.append(time.sleep(0.3))
        return ROWS

    with ThreadPoolExecutor() as pool:
        stores = list(pool.map(lambda _: Cache().fetch(cache.entry("a"), 3, slow), range(2)))
    assert len(calls) == 1
    assert [store.lengths.sum() for store in stores] == [4, 4]


def test_the_oldest_entry_is_evicted_and_its_reader_goes_on(cache):
    big = [(0, np.ones((1000, 10), np.uint8))]
    old, _ = (cache.fetch(cache.entry(name), 1, lambda: big) for name in "ab")
    os.utime(cache.entry("a"), (0, 0))
    cache.cap = 25_000
    cache.make_room({cache.entry("c"): 10_000})
    assert [cache.entry(name).exists() for name in "ab"] == [False, True]
    assert old[0].sum() == 10_000


def test_a_job_that_cannot_fit_is_refused(cache, monkeypatch):
    with pytest.raises(PoikerasError, match="POIKERAS_CACHE_GB"):
        cache.make_room({cache.entry("a"): cache.cap + 1})
    usage = shutil.disk_usage(cache.root)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(PoikerasError, match=r"1\.0 GB free"):
        cache.make_room({cache.entry("a"): 2 * 10**9})


def test_only_what_changed_is_computed_again(cache, make, frame, tiny, tmp_path, monkeypatch):
    import keras_hub

    writes, write = [], Store.write
    monkeypatch.setattr(Store, "write", lambda *args: writes.append(write(*args)))
    frame["split"] = ["train"] * 120 + ["dev"] * 40

    def computed(**options):
        writes.clear()
        classifier = make(epochs=1, **{"fusion": "concat"} | options).fit(frame)
        if not options:
            classifier.predict(frame[:3].assign(text="new"))
        return len(writes)

    assert computed() == 5  # Text and photos of two splits, and the average image.
    assert computed(fusion="gate", seed=1) == 0
    frame.loc[159, "text"] = "another text"
    (tmp_path / "new.jpg").write_bytes(encoded(picture()))
    frame.loc[0, "image"] = str(tmp_path / "new.jpg")
    assert computed(fusion="concat") == 3
    folder = str(shutil.copytree(tiny["text_encoder"], tmp_path / "edited"))
    backbone = keras_hub.models.Backbone.from_preset(folder)
    backbone.weights[0].assign(backbone.weights[0] * 2)
    backbone.save_to_preset(folder)
    assert computed(fusion="text", text_encoder=folder) == 2
