import numpy as np
import pytest
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge

from poikeras.evidence import probe as probing
from poikeras.evidence.mixer import Mixer, Priors, Scored
from poikeras.evidence.probe import Probe
from poikeras.scoring.targets import OneLabel


class Posts:
    """Cached vectors whose class is whether two channels share their sign. No line finds that."""

    def __init__(self, count, seed, photos=0.5):
        rng = np.random.default_rng(seed)
        self.text, self.image = rng.normal(size=(2, count, 6)).astype("f4")
        self.labels = (self.text[:, 0] * self.text[:, 1] > 0).astype(int)
        self.has_image = rng.random(count) < photos

    def __len__(self):
        return len(self.labels)

    def has(self, modality):
        return self.has_image | (modality == "text")

    def pooled(self, modality, positions):
        return getattr(self, modality)[positions]

    def features(self):
        sides = ("text", "image")
        return {side: {"vector": getattr(self, side), "present": self.has(side)} for side in sides}


def unfitted(widths, class_count, rank):
    mixer = Mixer(
        [Probe(side, width, class_count, rank) for side, width in widths.items()], class_count
    )
    mixer.build()
    return mixer


def clueless(posts):
    return np.full((len(posts), 2), 0.5, "f4")


def fitted(train, dev, fusion=clueless):
    probes = unfitted({"text": 6, "image": 6}, 2, rank=256)
    for probe in probes.probes:
        probe.fit(train, dev, OneLabel())
    scored = Scored(dev.labels, fusion(dev), dev.features())
    probes.fit(scored, np.eye(2, dtype=bool)[train.labels], 0.5, Priors())
    return probes, probes.weights_by_title()


def accuracy(probes, posts, fusion=clueless):
    return np.mean(np.argmax(probes(fusion(posts), posts.features()), axis=1) == posts.labels)


def test_unfitted_probes_change_nothing():
    scores = softmax(np.random.default_rng(0).normal(size=(5, 2)), axis=1).astype("f4")
    probes = unfitted({"text": 6, "image": 6}, 2, rank=4)
    np.testing.assert_allclose(probes(scores, Posts(5, 0).features()), scores, atol=1e-6)


def test_a_probe_is_kernel_ridge_regression(monkeypatch):
    monkeypatch.setattr(probing, "RIDGES", (0.7,))
    train, new = Posts(80, 0), Posts(9, 2)
    x, z = (p.text / np.linalg.norm(p.text, axis=1, keepdims=True) for p in (train, new))
    x, z = x - x.mean(0), z - x.mean(0)

    def kernel(a, b):
        cosine = a @ b / np.square(x).sum(1).mean()
        return (1 - probing.QUADRATIC_SHARE) * cosine + probing.QUADRATIC_SHARE * cosine**2

    targets = np.eye(2)[train.labels]
    expected = KernelRidge(alpha=0.7, kernel=kernel).fit(x, targets - targets.mean(0)).predict(z)
    probes, _ = fitted(train, Posts(20, 1))
    np.testing.assert_allclose(probes.probes[0].logits(new.text), expected, atol=1e-4)


@pytest.mark.parametrize("block", [6000, 150])
def test_probes_learn_what_the_fusion_missed_whole_or_in_blocks(monkeypatch, block):
    monkeypatch.setattr(probing, "BLOCK", block)
    probes, mix = fitted(Posts(600, 0), Posts(200, 1))
    assert accuracy(probes, Posts(300, 2)) > 0.8
    assert mix["text"] > mix["image"]


def test_useless_probes_do_not_spoil_a_good_fusion():
    train, dev, test = sets = [Posts(300, seed) for seed in range(3)]
    for posts in sets:
        np.random.default_rng(0).shuffle(posts.labels)

    def oracle(posts):
        return np.eye(2, dtype="f4")[posts.labels] * 0.4 + 0.3

    assert accuracy(fitted(train, dev, oracle)[0], test, oracle) > 0.99


@pytest.mark.parametrize("photos_in_dev", [0, 0.5])
def test_a_post_without_a_photo_gets_no_image_evidence(photos_in_dev):
    probes, _ = fitted(Posts(200, 0), Posts(50, 1, photos_in_dev))
    posts = Posts(40, 2)
    other = posts.features()
    other["image"]["vector"] = posts.image[::-1].copy()
    before, after = (probes(clueless(posts), x).numpy() for x in (posts.features(), other))
    assert ((before != after).any(axis=1) == posts.has_image).all()


@pytest.mark.parametrize("odd", [0, 2])
def test_posts_that_are_all_or_nearly_all_copies_give_finite_scores(monkeypatch, odd):
    monkeypatch.setattr(probing, "RIDGES", (1e-4,))
    train, dev = Posts(1000, 0), Posts(10, 1)
    train.text[:] = train.image[:] = 1
    train.text[:odd, 0] = -1
    assert np.isfinite(fitted(train, dev)[0](clueless(dev), dev.features())).all()


def test_a_probe_stays_small_with_many_classes():
    assert unfitted({"text": 768}, 1000, rank=256).count_params() < 6e6
