"""Imports point down the layout that docs/development.md shows."""

import ast
from pathlib import Path

import pytest

import poikeras
from tests.support import python

ROOT = Path(poikeras.__file__).parent.parent
# Each may import those after it. The two tasks stand side by side, and import neither the other.
LAYERS = [
    "__main__ fit",
    "cli",
    "posts pan2018",
    *("experiments", "runs", "analysis", "deploy", "training", "models", "evidence", "inputs"),
    *("engines", "cache", "encoders", "preprocess", "layers", "records", "scoring", "data"),
    *(
        "config",
        "catalog",
        "terminal",
        "extras files progress quiet stored_layer threads",
        "errors",
    ),
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def part_of(module):
    package, *inside = module.split(".")
    return inside[0] if package == "poikeras" else package


def imports_of(source):
    """Also those inside functions, and those for type checkers."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def upward_imports(module, source):
    own = part_of(module)
    ours = [name for name in imports_of(source) if name.startswith(("poikeras.", "pan2018"))]
    others = {part_of(name) for name in ours} - {own, "__version__"}
    return sorted(part for part in others if LEVELS[part] <= LEVELS[own])


def test_imports_point_down():
    files = [*ROOT.glob("poikeras/**/*.py"), *ROOT.glob("pan2018/*.py")]
    files.remove(ROOT / "poikeras" / "__init__.py")  # It offers the public names of all of them.
    modules = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in files}
    found = {name: upward_imports(name, file.read_text()) for name, file in modules.items()}
    assert len(found) > 100
    assert {name: parts for name, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    ("module", "source", "expected"),
    [
        ("pan2018.task", "def verb():\n    from poikeras.cli import options", ["cli"]),
        ("poikeras.posts.task", "import pan2018", ["pan2018"]),
        ("poikeras.data.posts", "from poikeras import models, errors", ["models"]),
    ],
)
def test_an_upward_import_is_noticed(module, source, expected):
    assert upward_imports(module, source) == expected


def test_the_command_line_starts_without_the_heavy_libraries():
    heavy = {"tensorflow", "keras", "sklearn", "pandas", "numpy"}
    script = f"import sys, poikeras.cli; print(sorted({heavy} & set(sys.modules)))"
    assert python("-c", script).stdout == "[]\n"
