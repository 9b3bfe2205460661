"""Author profiling from tweets and photos, in the formats of the PAN 2018 shared task."""

from typing import TYPE_CHECKING, Any

from poikeras.quiet import start_tensorflow

if TYPE_CHECKING:
    from pan2018.profiler import AuthorProfiler, load, read_authors

__all__ = ["AuthorProfiler", "load", "read_authors"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        start_tensorflow()
        from pan2018 import profiler

        return getattr(profiler, name)
    raise AttributeError(f"module 'pan2018' has no attribute {name!r}")
