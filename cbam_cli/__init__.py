"""An experiment runner for attention blocks in convolutional networks. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING, Any

from cbam_cli.errors import InputError, RunError

if TYPE_CHECKING:
    from cbam_cli.api.checking import check
    from cbam_cli.api.comparing import compare
    from cbam_cli.api.comparison import Comparison
    from cbam_cli.api.finding import list_runs, open_run
    from cbam_cli.api.run import Run
    from cbam_cli.api.training import train

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "InputError",
    "Run",
    "RunError",
    "check",
    "compare",
    "list_runs",
    "open_run",
    "train",
]

# Imported on first use, so that `cbam --help` and `import cbam_cli.layers` do not pay for them.
_API_MODULES = {
    "Comparison": "comparison",
    "Run": "run",
    "check": "checking",
    "compare": "comparing",
    "list_runs": "finding",
    "open_run": "finding",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _API_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"cbam_cli.api.{_API_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
