"""How to read a table. Free of heavy imports, since the command line loads it at start-up."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from poikeras.catalog import BUILT_IN_COLUMNS, FUSIONS, INPUTS
from poikeras.config.posts import COLUMN_FLAGS, DEFAULT_ENCODING, PostConfig
from poikeras.data.schema import Schema, by_role, kind_of
from poikeras.errors import PoikerasError, require_choice

if TYPE_CHECKING:
    import pandas as pd

    from poikeras.files import StrPath

SPLITS = ("train", "dev", "test")
ROLES = tuple(COLUMN_FLAGS)


def column_flag(role: str) -> str:
    """The option that names the column of this role."""
    return COLUMN_FLAGS[kind_of(role)][0] if kind_of(role) in ROLES else "the option columns"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The columns to read, and the file's encoding.

    Attributes:
        columns: The table's own name for some roles. These columns must be there.
        trained_on: The names in the table that the model was trained on. A column that `columns`
            leaves out is looked for under that name, and then under its usual one.
        encoding: Of a text file without a byte-order mark.
        objects: A TSV file of the photos' detected objects.
        reads: What the model reads. Without `text` a table needs no texts, and without `image`
            its photos may be in any column. Any other input's column must be there.
        optional: Other inputs' columns, to be read if they are there.
        features: The metadata columns to train on, each perhaps with its kind.
        label_separator: What joins several labels, in a cell that is no list.
        schema: That of a trained model. Without it, the table's own is found.
        labels: Files of labels, to go over the table's own. Later ones win.
        needs_labels: Without it, or with `labels`, a table with no column of labels is read as
            unlabelled, unless `columns` names one.
        known_classes: Those that are no news in `labels`, even if the table has none of them.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    trained_on: Mapping[str, str] = field(default_factory=dict)
    encoding: str = DEFAULT_ENCODING
    objects: str | None = None
    reads: Collection[str] = ("text", "image")
    optional: Collection[str] = ()
    features: Sequence[str] = ()
    label_separator: str | None = None
    schema: Schema | None = None
    labels: Sequence[StrPath | pd.DataFrame] = ()
    needs_labels: bool = True
    known_classes: Collection[str] = ()

    def __post_init__(self) -> None:
        for role in self.columns:
            require_choice("kind of column", kind_of(role), [*ROLES, *added_columns()])

    @classmethod
    def of(cls, config: PostConfig) -> Layout:
        return cls(
            columns=by_role(config.columns or {}),
            encoding=config.encoding,
            objects=config.objects,
            features=config.features,
            label_separator=config.label_separator,
        )

    def for_model(self, schema: Schema, trained_on: Mapping[str, Any] | None = None) -> Layout:
        """For a trained model. `trained_on` is its run's option `columns`, where that is known."""
        texts = [role for role in self.columns if kind_of(role) == "text"]
        if len(texts) > 1 + len(schema.more_texts):
            raise PoikerasError(
                f"This model reads {1 + len(schema.more_texts)} text(s) a post, and {len(texts)} "
                "columns of them were named."
            )
        return replace(
            self, schema=schema, trained_on=by_role(trained_on or {}) | {**schema.columns}
        )

    def for_fusions(self, fusions: Collection[str], *, by_photo: bool = False) -> Layout:
        """Less the checks on what none of them reads. `by_photo` is for a subset of the posts."""
        reads = {column for name in fusions for column in FUSIONS[name].columns}
        if any(needs_text(FUSIONS[name].columns) for name in fusions):
            reads.add("text")
        if by_photo or any(FUSIONS[name].visual_column in reads for name in fusions):
            reads.add("image")
        return replace(self, reads=reads)

    def without(self, column: str) -> Layout:
        return replace(self, reads=set(self.reads) - {column})

    def roles_of(self, kind: str) -> list[str]:
        """Such as `text` and `text_2`. Named columns of photos take the place of all others."""
        is_replaced = kind == "image" and kind in self.columns
        known = [kind, *self.columns, *(() if is_replaced else self.trained_on)]
        return [role for role in dict.fromkeys(known) if kind_of(role) == kind]

    def table_schema(self, *, several_photos: bool, several_labels: bool) -> Schema:
        """That of a training table with this content, but for the kinds of its metadata."""
        names = {
            role: name for role, name in self.columns.items() if kind_of(role) in ("text", "image")
        }
        is_repeated = any(role != kind_of(role) for role in names)
        if not (is_repeated or several_photos or several_labels or self.features):
            return Schema()
        return Schema(
            columns=names,
            several_photos=several_photos,
            several_labels=several_labels,
            label_separator=self.label_separator,
        )

    def plain_inputs(self) -> list[str]:
        """The roles of the inputs whose cells are read as text."""
        texts = self.roles_of("text") if "text" in self.reads else []
        return texts + sorted({*self.reads, *self.optional} - BUILT_IN_COLUMNS)

    def needs(self, role: str) -> bool:
        """Whether a table without this role's column is refused."""
        if role == "label" and self.needs_labels and not self.labels:
            return True
        return role in self.columns or kind_of(role) in self.reads

    def names(self, role: str) -> list[str]:
        if role in self.columns:
            return [self.columns[role]]
        usual = "place_id" if role == "group" else role
        return [self.trained_on.get(role, usual), usual]


def added_columns() -> list[str]:
    """Those of the inputs that were registered from outside."""
    return sorted({entry.column for entry in INPUTS.values()} - BUILT_IN_COLUMNS)


def needs_text(columns: Collection[str]) -> bool:
    """Only for a model of photos alone does the text play no part."""
    return "text" in columns or "image" not in columns
