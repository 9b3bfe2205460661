"""How to read a table. Free of heavy imports, since the command line loads it at start-up."""

from dataclasses import dataclass, field

from poikeras.errors import require_choice

SPLITS = ("train", "dev", "test")
ROLES = ("text", "label", "image", "id", "split", "group")


def column_flag(role: str) -> str:
    """The command line's option that names the column of this role."""
    return "--group" if role == "group" else f"--{role}-column"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The columns to read, the file's encoding, and the seed of a split that has to be made.

    A column that `columns` names must be there. Any other is looked for under the name that it
    had in the table that the model was `trained_on`, and then under its usual name.
    """

    columns: dict[str, str] = field(default_factory=dict)
    trained_on: dict[str, str] = field(default_factory=dict)
    encoding: str = "utf-8-sig"
    split_seed: int = 0
    objects: str | None = None  # A TSV file of the photos' detected objects.
    reads_text: bool = True  # For a model that doesn't, a table needs no text column.
    reads_photos: bool = True  # For a model that doesn't, photos may be in any column.

    def __post_init__(self) -> None:
        for role in self.columns:
            require_choice("kind of column", role, ROLES)

    def names(self, role: str) -> list[str]:
        if role in self.columns:
            return [self.columns[role]]
        usual = "place_id" if role == "group" else role
        return [self.trained_on.get(role, usual), usual]
