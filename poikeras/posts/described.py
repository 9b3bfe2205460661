"""Posts and the classes that the option `classes` describes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from poikeras import progress
from poikeras.config.posts import PostConfig
from poikeras.data.descriptions import phrases_of, read_descriptions
from poikeras.data.labels import inferred_values, join_labels, label_key, split_labels
from poikeras.data.layout import Layout
from poikeras.data.posts import Posts
from poikeras.errors import PoikerasError, listing

Descriptions = Mapping[str, Sequence[str]]


def descriptions_of(config: PostConfig) -> dict[str, list[str]]:
    return {} if config.classes is None else read_descriptions(config.classes)


def phrases_as_posts(descriptions: Descriptions, layout: Layout) -> pd.DataFrame:
    """The table of a run that was given none."""
    if layout.features or layout.labels:
        raise PoikerasError("--feature-column and --labels need a table as --data.")
    phrases = [one for name, texts in descriptions.items() for one in phrases_of(name, texts)]
    blanks = dict.fromkeys(layout.columns.values(), "")
    return pd.DataFrame(
        blanks | {layout.names(role)[0]: phrases for role in layout.roles_of("text")}
    )


def with_described_names(posts: Posts, descriptions: Descriptions, *, has_y: bool) -> Posts:
    """Spells each label as the descriptions do, and says which classes they lack.

    Python still answers with the very labels of `y`, as scikit-learn asks.
    """
    spellings = {label_key(name): name for name in descriptions}

    def respelt(name: str) -> str:
        return name if name in descriptions else spellings.get(label_key(name), name)

    def cell(label: str) -> str:
        is_set = posts.schema.several_labels and label
        return join_labels(map(respelt, split_labels(label))) if is_set else respelt(label)

    values = {respelt(name): value for name, value in posts.label_values.items() if name}
    if undescribed := sorted(set(values) - set(descriptions)):
        progress.say(
            f"The table also has the class(es) {listing(undescribed)}, with no description. "
            "Their names stand in for one."
        )
    inferred = inferred_values({*descriptions, *values})
    values |= {name: inferred[name] for name in descriptions if name not in values}
    if any(isinstance(value, str) for value in values.values()):  # Labels are of one type.
        of_y = {name: value for name, value in values.items() if has_y and isinstance(value, str)}
        values = {name: of_y.get(name, name) for name in values}
    labels = posts.rows["label"].map({one: cell(one) for one in set(posts.rows["label"])})
    return replace(posts, rows=posts.rows.assign(label=labels.astype(object)), label_values=values)
