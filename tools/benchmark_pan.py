"""Times the PAN paper's text systems against a plain scikit-learn pipeline, in one run.

    python tools/benchmark_pan.py --train pan/train --test pan/test

Both sides start from tweets in memory, fit one logistic regression, and score the test authors.
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import stopwordsiso
from sklearn.feature_extraction.text import TfidfVectorizer, strip_accents_unicode
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

from pan2018.corpus import find_splits, read_contents
from pan2018.presets import TEXT_SYSTEMS
from poikeras.quiet import start_tensorflow

SYSTEMS = ("word_uni", "word_bi", "char", "all_bow")
STRENGTH = 16.0
LINKS_AND_NAMES = re.compile(r"https?://\S+|@\w+")
HASHTAGS = re.compile(r"#\w+")

Tweets = list[list[str]]


def plain(name: str, language: str, tweets: Tweets, labels: np.ndarray) -> np.ndarray:
    def words(author: list[str]) -> str:
        own = "\n".join(tweet for tweet in author if not tweet.startswith("RT @"))
        return strip_accents_unicode(LINKS_AND_NAMES.sub(" ", own).lower())

    def characters(author: list[str]) -> str:
        return HASHTAGS.sub(" ", LINKS_AND_NAMES.sub(" ", "\n".join(author)))

    stops = [strip_accents_unicode(word) for word in stopwordsiso.stopwords(language)]
    vectorizer = partial(TfidfVectorizer, min_df=11, sublinear_tf=True)
    blocks = {
        "word_uni": vectorizer(preprocessor=words, stop_words=stops),
        "word_bi": vectorizer(preprocessor=words, ngram_range=(2, 2)),
        "char": vectorizer(preprocessor=characters, analyzer="char", ngram_range=(2, 4)),
    }
    union = make_union(*(blocks[block] for block in TEXT_SYSTEMS[name].blocks))
    model = make_pipeline(union, LogisticRegression(alpha=1 / STRENGTH))
    return model.fit(tweets[: len(labels)], labels).predict(tweets[len(labels) :])


def ours(name: str, language: str, tweets: Tweets, labels: np.ndarray) -> np.ndarray:
    import tensorflow as tf

    from pan2018.counts import Counts
    from pan2018.linear import Design, fit_path
    from pan2018.presets import TERMS

    flat = [tweet for author in tweets for tweet in author]
    ragged = tf.RaggedTensor.from_row_lengths(flat, list(map(len, tweets)))
    authors, rows = tf.data.Dataset.from_tensor_slices(ragged), np.arange(len(labels))
    blocks = [Counts(TERMS[b], language, authors).tf_idf(rows) for b in TEXT_SYSTEMS[name].blocks]
    design = Design.join([Design.of(block[1], rows) for block in blocks if block])
    (linear,) = fit_path(design, labels, [STRENGTH])
    return linear.scores(design.matrix[len(labels) :]).argmax(axis=1)


def timed(job: Callable[[], np.ndarray], truth: np.ndarray, repeats: int) -> tuple[float, float]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        predicted = job()
        times.append(time.perf_counter() - started)
    return statistics.median(times), float(np.mean(predicted == truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, required=True)
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    start_tensorflow()
    import pan2018.counts  # noqa: F401 (neither side's imports are timed)

    splits = find_splits(arguments.train, arguments.test, ())
    print(
        "| System | scikit-learn | poikeras | Ratio | Accuracy of each |\n|---|---:|---:|---:|---:|"
    )
    for language in sorted({author.language for author in splits["test"]}):
        train, test = ([a for a in split if a.language == language] for split in splits.values())
        tweets = [content.tweets for content in read_contents(train + test, photos=False)]
        labels = np.unique([author.label for author in train + test], return_inverse=True)[1]
        known, truth = np.split(labels, [len(train)])
        for name in SYSTEMS:
            (theirs, their_score), (mine, score) = (
                timed(partial(side, name, language, tweets, known), truth, arguments.repeats)
                for side in (plain, ours)
            )
            print(
                f"| {language}, `{name}` | {theirs:.2f} s | {mine:.2f} s | {theirs / mine:.1f} "
                f"| {100 * their_score:.1f}, {100 * score:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
