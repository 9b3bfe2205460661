import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from poikeras import PoikerasError
from poikeras.cache import features as feature_cache
from poikeras.cache.features import FeatureCache, Request
from tests.support import python


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POIKERAS_CACHE", str(tmp_path / "cache"))
    return FeatureCache()


class Recipe:
    """Makes each key's array from the key, and leaves out every seventh. It lists its work."""

    def __init__(self, name="a", width=4):
        self.name, self.width, self.computed = name, width, []

    def array(self, key):
        steps = 1 + key % 3 if key % 7 else 0
        values = np.arange(steps * self.width) + key % 1000 + ord(self.name)
        return values.astype(np.float16).reshape(steps, self.width)

    def request(self, keys):
        keys = list(keys)

        def compute(positions):
            assert len(positions) and (np.diff(positions) > 0).all()
            self.computed += [keys[position] for position in positions]
            return [(at, self.array(keys[at])) for at in positions[::-1] if keys[at] % 7]

        sizes = np.array([self.array(key).nbytes for key in keys], int)
        return Request({"name": self.name}, np.array(keys, np.uint64), sizes, compute)

    def check(self, store, keys):
        assert store.lengths.tolist() == [len(self.array(key)) for key in keys]
        for position, key in enumerate(keys if store.lengths.any() else []):
            np.testing.assert_array_equal(store[position], self.array(key), strict=True)

    def fetch(self, cache, keys):
        """Checks the arrays that come back, and returns the keys that were computed."""
        self.computed = []
        self.check(*cache.fetch([self.request(keys)]), keys)
        return self.computed


def packs(cache):
    return sorted((cache.root / "poikeras-features").iterdir())


def size(cache):
    return sum(file.stat().st_size for pack in packs(cache) for file in pack.iterdir())


def test_only_new_content_is_computed(cache, capsys):
    recipe, largest = Recipe(), 2**64 - 1
    assert recipe.fetch(cache, [3, 0, 7, 3, largest]) == [3, 7, largest]
    assert recipe.fetch(cache, [largest, 7, 0]) == []
    capsys.readouterr()
    assert recipe.fetch(cache, [5, 3, 7, 5]) == [5]
    assert capsys.readouterr().err == (
        "Reusing the features of 2 examples and computing those of 1: 0 MB, "
        f"cached in {cache.root} (capped at 20 GB).\n"
    )
    assert recipe.fetch(cache, [14, 3]) == [14]
    assert recipe.fetch(cache, [0]) == recipe.fetch(cache, []) == cache.fetch([]) == []
    assert Recipe("b").fetch(cache, [3]) == [3]


def test_a_new_version_computes_again(cache, monkeypatch):
    Recipe().fetch(cache, [1])
    monkeypatch.setattr(feature_cache, "VERSION", feature_cache.VERSION + 1)
    assert Recipe().fetch(cache, [1]) == [1]


def test_rows_that_requests_share_count_once(cache):
    recipe = Recipe(width=1000)
    cache.cap = 15_000
    for store in cache.fetch([recipe.request([1, 2]) for _ in range(3)]):
        recipe.check(store, [1, 2])
    assert recipe.computed == [1, 2]


def test_the_folders_are_private_and_the_cap_is_a_number(cache, monkeypatch):
    assert {folder.stat().st_mode & 0o777 for folder in cache.root.iterdir()} == {0o700}
    monkeypatch.setenv("POIKERAS_CACHE_GB", "plenty")
    with pytest.raises(PoikerasError, match="must be a number"):
        FeatureCache()


def test_a_killed_writer_keeps_its_finished_packs_and_leaves_nothing_else(cache):
    script = (
        "import os, sys, numpy as np; from poikeras.cache.features import *\n"
        "def rows(positions):\n"
        " yield 0, np.ones((9999, 4)); yield 1, np.ones((1, 4))\n"
        " os._exit(9 + ('tensorflow' in sys.modules))\n"
        "cache = FeatureCache(); cache.cap = 10**6\n"
        "cache.fetch([Request('a', np.uint64([1, 2, 3]), np.full(3, 320_000), rows)])"
    )
    assert python("-c", script).returncode == 9
    assert len(list(cache.root.rglob("values.bin"))) == 2

    def rows(positions):
        return [(position, np.ones((2, 4))) for position in positions]

    (store,) = cache.fetch([Request("a", np.uint64([1, 2, 3]), np.full(3, 64), rows)])
    assert store.lengths.tolist() == [9999, 2, 2]
    assert sorted(file.parent for file in cache.root.rglob("values.bin")) == packs(cache)


def test_a_slow_job_that_fails_keeps_its_work_and_remembers_no_gaps(cache, monkeypatch):
    monkeypatch.setattr(feature_cache, "SECONDS_PER_PACK", 0)
    monkeypatch.setattr(feature_cache, "SHARE_OF_TIME_PER_PACK", 0)
    recipe = Recipe()

    def rows(positions):
        yield 1, recipe.array(2)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.fetch([replace(recipe.request([1, 2, 3]), compute=rows)])
    assert recipe.fetch(cache, [1, 2, 3]) == [1, 3]


@pytest.mark.parametrize("name", ["values.bin", "index.npy", "empty.npy"])
def test_damage_is_computed_again(cache, name, capsys):
    recipe, keys = Recipe(), [1, 7, 2]

    def fresh_file():
        for pack in packs(cache):
            shutil.rmtree(pack)
        recipe.fetch(cache, keys)
        return packs(cache)[0] / name

    content = fresh_file().read_bytes()
    edits = [content[:6], content[:-8], bytes(len(content)), b""]
    for at in range(len(content)):
        edits.append(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    for edited in edits:
        fresh_file().write_bytes(edited)
        recipe.fetch(cache, keys)
        assert recipe.fetch(cache, keys) == []
    fresh_file().unlink()
    capsys.readouterr()
    assert recipe.fetch(cache, keys) == keys
    assert "damaged" in capsys.readouterr().err


def test_merging_does_not_pass_damage_on(cache):
    recipe = Recipe()
    recipe.fetch(cache, [3])
    (packs(cache)[0] / "values.bin").write_bytes(bytes(8))
    for key in range(100, 160, 2):
        recipe.fetch(cache, [key, key + 1])
    assert recipe.fetch(cache, [3, *range(100, 160)]) == [3]


def test_two_runs_side_by_side_compute_once(cache):
    recipe = Recipe()
    request = recipe.request([1, 2, 7])

    def slow(positions):
        time.sleep(0.3)
        return request.compute(positions)

    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda _: FeatureCache().fetch([replace(request, compute=slow)]), range(2))
    for (store,) in runs:
        recipe.check(store, [1, 2, 7])
    assert recipe.computed == [1, 2, 7]


def test_a_warm_run_does_not_wait_for_one_that_computes(cache):
    Recipe().fetch(cache, [1])

    def meanwhile(positions):
        assert Recipe().fetch(FeatureCache(), [1]) == []
        return []

    cache.fetch([replace(Recipe().request([2]), compute=meanwhile)])


def test_runs_that_evict_each_other_all_read_their_own_arrays(cache):
    cache.cap = 60_000

    def run(seed):
        rng = np.random.default_rng(seed)
        for _ in range(15):
            Recipe("ab"[seed % 2], width=1000).fetch(cache, rng.integers(40, size=8).tolist())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert size(cache) <= cache.cap


def test_a_remembered_file_is_made_again_only_when_damaged_or_evicted(cache):
    assert cache.remembered("key", lambda: b"first") == b"first"
    assert cache.remembered("key", lambda: b"second") == b"first"
    (file,) = cache.root.glob("*/key/*")
    file.write_bytes(b"firsT")
    assert cache.remembered("key", lambda: b"third") == b"third"
    cache.cap = 5
    cache.remembered("other", lambda: b"12345")
    assert cache.remembered("key", lambda: b"fourth") == b"fourth"


def test_the_least_recently_used_is_evicted_and_its_reader_goes_on(cache):
    a, b, c = (Recipe(name, width=5000) for name in "abc")
    cache.cap = 25_000
    a.fetch(cache, [3])
    (reader,) = cache.fetch([b.request([3])])
    a.fetch(cache, [3])
    c.fetch(cache, [3])
    assert size(cache) <= cache.cap
    b.check(reader, [3])
    assert [recipe.fetch(cache, [3]) for recipe in (a, c, b)] == [[], [], [3]]


def test_a_folder_of_an_earlier_release_is_evicted_like_any_other(cache):
    old = cache.root / "poikeras-features" / ("0" * 32)
    old.mkdir()
    (old / "values.bin").write_bytes(bytes(20_000))
    cache.cap = 25_000
    Recipe().fetch(cache, [3])
    assert old.exists()
    Recipe("b", width=5000).fetch(cache, [3])
    assert not old.exists()


def test_the_cap_holds_for_a_job_that_needs_a_row_of_every_pack(cache):
    recipe = Recipe(width=500)
    for start in range(1, 200, 20):
        recipe.fetch(cache, range(start, start + 20))
    cache.cap = size(cache)
    old, new = list(range(1, 200, 20)), list(range(1000, 1100))
    assert recipe.fetch(cache, old + new) == new
    assert size(cache) <= cache.cap
    assert recipe.fetch(cache, old + new) == []


def test_a_job_that_cannot_fit_is_refused(cache, monkeypatch):
    recipe = Recipe()

    def job(*sizes):
        return [replace(recipe.request([1 + n]), sizes=np.array([s])) for n, s in enumerate(sizes)]

    with pytest.raises(PoikerasError, match="POIKERAS_CACHE_GB"):
        cache.fetch(job(100, cache.cap))
    usage = shutil.disk_usage(cache.root)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(PoikerasError, match=r"1\.0 GB free"):
        cache.fetch(job(100, 2 * 10**9))
    assert recipe.computed == []


def test_many_small_fetches_leave_few_packs_and_no_open_files(cache):
    recipe = Recipe()
    open_files = len(list(Path("/dev/fd").iterdir()))
    for key in range(1, 120):
        assert recipe.fetch(cache, [key]) == [key]
        assert len(packs(cache)) <= feature_cache.MOST_SMALL_PACKS
    assert recipe.fetch(cache, range(120)) == []
    assert len(list(Path("/dev/fd").iterdir())) <= open_files


def test_a_warm_subset_reads_only_its_own_rows(cache, monkeypatch):
    recipe = Recipe()
    cache.fetch([recipe.request(range(5000))])
    assert len(packs(cache)) == 1
    lengths, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *args: lengths.append(args[1]) or pread(*args))
    cache.fetch([recipe.request([3, 4001])])
    assert sum(lengths) == recipe.array(3).nbytes + recipe.array(4001).nbytes


def test_threads_read_one_store(cache):
    recipe, keys = Recipe(), range(200)
    (store,) = cache.fetch([recipe.request(keys)])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: recipe.check(store, keys), range(4)))


@pytest.mark.parametrize("cap", [10**9, 100_000])
def test_random_jobs_agree_with_a_dict(cache, cap):
    rng = np.random.default_rng(0)
    cache.cap = cap
    recipes = [Recipe("a", width=300), Recipe("b", width=200)]
    known = {recipe: {0} for recipe in recipes}
    for _ in range(60):
        job = [
            (recipes[rng.integers(2)], rng.integers(300, size=rng.integers(12)).tolist())
            for _ in range(rng.integers(1, 4))
        ]
        for recipe in recipes:
            recipe.computed = []
        stores = cache.fetch([recipe.request(keys) for recipe, keys in job])
        assert size(cache) <= cap
        for store, (recipe, keys) in zip(stores, job, strict=True):
            recipe.check(store, keys)
        for recipe in recipes:
            asked = {key for owner, keys in job if owner is recipe for key in keys}
            new = asked - known[recipe]
            assert len(set(recipe.computed)) == len(recipe.computed)
            assert new <= set(recipe.computed) <= (new if cap == 10**9 else asked)
            known[recipe] |= asked
        assert not any(recipe.fetch(cache, keys) for recipe, keys in job)
