"""The IDX format of MNIST and its relatives, gzipped or not."""

import gzip
import io
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.data.dataset import require_memory
from cbam_cli.errors import InputError

DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path, stored: bytes) -> NDArray[Any]:
    # By content, not by name: browsers unzip a download and keep its ".gz".
    zipped = stored.startswith(b"\x1f\x8b")
    try:
        with gzip.open(io.BytesIO(stored)) if zipped else io.BytesIO(stored) as file:
            zeros, code, rank = struct.unpack(">HBB", file.read(4))
            if zeros or code not in DTYPES or not 1 <= rank <= 4:
                raise InputError(f"{path}: is not an IDX file")
            shape = struct.unpack(f">{rank}I", file.read(4 * rank))
            if 0 in shape:
                raise InputError(f"{path}: is empty")
            expected = math.prod(shape) * np.dtype(DTYPES[code]).itemsize
            require_memory(path, expected)
            content = file.read(expected + 1)
    except struct.error, EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{path}: is cut short or damaged") from None
    if len(content) != expected:
        fault = "is cut short" if len(content) < expected else "is longer than it should be"
        raise InputError(f"{path}: {fault}: its header promises {expected:,} bytes of data")
    return np.frombuffer(content, DTYPES[code]).reshape(shape)
