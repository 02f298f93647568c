"""Tunes the interpreter at start-up. Importing takes most of the time that a small review spends outside the model."""

import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator

# Each imports a class for everything in its API, which is hundreds of modules that a review never uses.
_SDKS = ("openai", "github")
# Each imports a large module for a feature that is not used here: `asyncio`, and terminal colours.
_LAZY_PACKAGES = (*_SDKS, "genai_prices", "difflib")
_M_ARENA_MAX = -8  # from glibc's malloc.h


def limit_malloc_arenas() -> None:
    """Makes all threads share one glibc memory arena. Call it before any thread starts.

    Each arena reserves 64 MB of address space, so eight threads would not fit under a `ulimit -v` of 1 GB.
    """
    with contextlib.suppress(AttributeError):  # macOS has no `mallopt`
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def make_sdk_imports_lazy() -> None:
    """Delays each import inside the SDKs and two libraries until its name is used. Call it before they are imported."""
    if sys.version_info >= (3, 15):  # as in the action's image
        sys.set_lazy_imports_filter(_is_lazy)
        sys.set_lazy_imports("all")


def _is_lazy(importer: str | None, *_: object) -> bool:
    return (importer or "").partition(".")[0] in _LAZY_PACKAGES


@contextlib.contextmanager
def fast_imports() -> Iterator[None]:
    """Pauses the garbage collector around slow imports, which create many objects and almost no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # modules live until the program ends, so later collections need not scan them
        if was_enabled:
            gc.enable()
