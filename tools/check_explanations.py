"""Tests that the words which an explanation ranks highest matter more than random ones.

    python tools/check_explanations.py runs/a --data posts.csv

It removes a fifth of the words of each of 200 test posts, all at once.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from scipy import stats

import poikeras
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts

POSTS = 200
LEAST_WORDS = 5
RANDOM_DRAWS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--data", required=True)
    given = parser.parse_args()
    classifier, rng = poikeras.load(given.run, verbose=False), np.random.default_rng(0)
    rows = read_posts(given.data, Layout(), labelled=True).rows.query("split == 'test'")
    rows = rows[rows["text"].str.split().str.len() >= LEAST_WORDS]
    falls = []
    for post in rows.sample(min(POSTS, len(rows)), random_state=0).itertuples():
        why, words = classifier.explain(post.text, post.image), post.text.split()
        orders = [np.argsort([word.change or 0 for word in why.words])]
        orders += [np.argsort([-(word.attention or 0) for word in why.words])]
        orders += [rng.permutation(len(why.words)) for _ in range(RANDOM_DRAWS)]
        texts = [" ".join(np.delete(words, order[: len(order) // 5])) for order in orders]
        scores = classifier.predict_proba(pd.DataFrame({"text": texts, "image": post.image}))
        fall = why.scores[why.predicted] - scores[:, classifier.model_.classes.index(why.predicted)]
        falls.append([*fall[:2], fall[2:].mean()])
    by_change, by_attention, at_random = 100 * np.array(falls).T
    print(f"The predicted class's probability falls, over {len(falls)} posts, by:")
    print(f"  {at_random.mean():.1f} points for random words")
    rankings = {"removal": by_change} | (
        {"attention": by_attention} if why.words[0].attention else {}
    )
    for name, fall in rankings.items():
        p = stats.wilcoxon(fall, at_random, alternative="greater").pvalue
        print(f"  {fall.mean():.1f} points for the top words by {name} (Wilcoxon p = {p:.1g})")
    sys.exit(any(fall.mean() <= at_random.mean() for fall in rankings.values()))


if __name__ == "__main__":
    main()
