"""Makes importing cheap, for that is most of a small review's own time."""

import gc
import sys

# Each imports a class for everything in its API, which is hundreds of modules that a review never uses.
_SDKS = ("openai", "github")


def speed_up_imports() -> None:
    """To be called before an SDK is imported."""
    gc.set_threshold(1_000_000)  # importing makes many objects and no garbage
    if sys.version_info >= (3, 15):  # as in the action's image
        sys.set_lazy_imports_filter(_is_by_an_sdk)
        sys.set_lazy_imports("all")


def _is_by_an_sdk(importer: str | None, *_: object) -> bool:
    """Such an import waits until its name is used. Every other one happens where it stands."""
    return (importer or "").partition(".")[0] in _SDKS
