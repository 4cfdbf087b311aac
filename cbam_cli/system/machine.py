"""The cores, memory and graphics cards that this process may use."""

import math
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
AVX2_FLOATS, AVX512_FLOATS = 8, 16  # in a vector


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)])


def cpu_name() -> str:
    named = re.search(r"model name\s*: (.+)", _cpu_details())
    return named[1] if named else platform.processor() or platform.machine()


def has_bfloat16() -> bool:
    """False where the system does not say."""
    return bool(re.search(r"bf16\b", _cpu_details()))


def vector_floats() -> int:
    """How many one instruction takes. Any processor without AVX-512 is taken to have AVX2."""
    return AVX512_FLOATS if "avx512f" in _cpu_details() else AVX2_FLOATS


def nvidia_cards() -> list[str]:
    """The cards that NVIDIA's driver reports, whether or not TensorFlow can use them."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.splitlines() if answer.returncode == 0 else []


@cache
def _cpu_details() -> str:
    details = Path("/proc/cpuinfo")
    return details.read_text() if details.exists() else ""


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for our control group and each one above it. Version 2's controller is ""."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            # No limit shows as a missing file, as "max", or as -1.
            with suppress(OSError, ValueError):
                text = " ".join((CGROUPS / controller / level / file).read_text() for file in files)
                numbers = [int(word) for word in text.split()]
                if min(numbers) > 0:
                    yield numbers
