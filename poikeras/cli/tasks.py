"""The table of tasks. The verbs do `poi` themselves, and hand any other to its module."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from poikeras.errors import require_choice


@dataclass(frozen=True)
class Task:
    fusion: str  # The default.
    input: str  # One that its exports take, and no other task's do.
    module: str | None = None


TASKS = {"poi": Task("gated_xatt", "text"), "pan": Task("concat", "author", "pan2018.verbs")}


def other_task(name: str) -> ModuleType | None:
    require_choice("task", name, TASKS)
    module = TASKS[name].module
    return import_module(module) if module else None
