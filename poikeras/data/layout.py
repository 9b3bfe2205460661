"""How to read a table. Free of heavy imports, since the command line loads it at start-up."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from poikeras.catalog import FUSIONS, INPUTS
from poikeras.config.posts import COLUMN_FLAGS, DEFAULT_ENCODING, PostConfig
from poikeras.errors import require_choice

SPLITS = ("train", "dev", "test")
ROLES = tuple(COLUMN_FLAGS)
BUILT_IN_COLUMNS = (*ROLES, "objects")


def column_flag(role: str) -> str:
    """The option that names the column of this role."""
    return COLUMN_FLAGS[role][0] if role in ROLES else "the option columns"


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
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    trained_on: Mapping[str, str] = field(default_factory=dict)
    encoding: str = DEFAULT_ENCODING
    objects: str | None = None
    reads: Collection[str] = ("text", "image")
    optional: Collection[str] = ()

    def __post_init__(self) -> None:
        for role in self.columns:
            require_choice("kind of column", role, [*ROLES, *added_columns()])

    @classmethod
    def of(cls, config: PostConfig, trained_on: Mapping[str, str] | None = None) -> "Layout":
        return cls(
            columns=config.columns or {},
            trained_on=trained_on or {},
            encoding=config.encoding,
            objects=config.objects,
        )

    def for_fusions(self, fusions: Collection[str], *, by_photo: bool = False) -> "Layout":
        """Less the checks on what none of them reads. `by_photo` is for a subset of the posts."""
        reads = {column for name in fusions for column in FUSIONS[name].columns}
        if any(needs_text(FUSIONS[name].columns) for name in fusions):
            reads.add("text")
        if by_photo or any(FUSIONS[name].visual_column in reads for name in fusions):
            reads.add("image")
        return replace(self, reads=reads)

    def without(self, column: str) -> "Layout":
        return replace(self, reads=set(self.reads) - {column})

    def names(self, role: str) -> list[str]:
        if role in self.columns:
            return [self.columns[role]]
        usual = "place_id" if role == "group" else role
        return [self.trained_on.get(role, usual), usual]


def added_columns() -> list[str]:
    """Those of the inputs that were registered from outside."""
    return sorted({entry.column for entry in INPUTS.values()} - set(BUILT_IN_COLUMNS))


def needs_text(columns: Collection[str]) -> bool:
    """Only for a model of photos alone does the text play no part."""
    return "text" in columns or "image" not in columns
