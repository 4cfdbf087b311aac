"""Opens the .npz files that a run wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cbam_cli.errors import DamagedError, InputError, reason


@contextmanager
def stored_arrays(path: Path) -> Iterator[Any]:
    """Whatever goes wrong while the caller reads them means that the file is damaged."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            yield stored
    except FileNotFoundError:
        raise InputError(f"{path}: is missing") from None
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser raise a dozen kinds
        raise DamagedError(path, reason(error)) from None
