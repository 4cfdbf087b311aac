"""Chooses this process's device and threads. TensorFlow allows that once, before its first operation."""

import sys
from dataclasses import dataclass
from functools import cache

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.errors import InputError
from cbam_cli.system import machine

VERSIONS = {"tensorflow": tf.__version__, "keras": keras.__version__, "numpy": np.__version__}
TURING, AMPERE = (7, 5), (8, 0)  # NVIDIA's compute capabilities


@dataclass(frozen=True)
class Device:
    name: str  # "cpu" or "gpu:N"
    hardware: str
    threads: int
    warning: str | None = None
    has_bfloat16: bool = False  # in its arithmetic; elsewhere that precision is emulated


def gpu_names() -> list[str]:
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return [each.get("device_name", "GPU") for each in details]


def unusable_card() -> str | None:
    """One line with the hint, if there is an NVIDIA card that TensorFlow does not see."""
    if gpu_names() or not (cards := machine.nvidia_cards()):
        return None
    if sys.platform == "win32":
        hint = "on Windows, TensorFlow uses a GPU only under WSL2. Install cbam there, with its `cuda` extra"
    else:
        hint = "add cbam's [cuda] extra (pip install 'tensorflow[and-cuda]'), and check CUDA_VISIBLE_DEVICES"
    return f"TensorFlow cannot use the {cards[0]}: {hint}"


@cache
def select(request: str, threads: int, is_repeatable: bool) -> Device:
    """`request` is auto, cpu, gpu or gpu:N."""
    # Splitting an operation over threads changes the order of its sums. Running several at once does not,
    # so training gives the same weights on any number of threads.
    tf.config.threading.set_intra_op_parallelism_threads(1 if is_repeatable else threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads if is_repeatable else 1)
    gpus = [] if request == "cpu" else tf.config.list_physical_devices("GPU")
    if request in ("auto", "cpu") and not gpus:
        tf.config.set_visible_devices([], "GPU")
        return Device(
            "cpu",
            machine.cpu_name(),
            threads,
            unusable_card() if request == "auto" else None,
            machine.has_bfloat16(),
        )
    if not gpus:
        why = unusable_card() or "TensorFlow sees no GPU, and no NVIDIA driver reports one"
        raise InputError(f"--device {request}: {why}")
    index = int(request.partition(":")[2] or 0)
    if index >= len(gpus):
        raise InputError(f"--device {request}: the last GPU here is gpu:{len(gpus) - 1}")
    tf.config.set_visible_devices(gpus[index], "GPU")
    tf.config.experimental.enable_tensor_float_32_execution(False)  # it would round products to 10 bits
    capability = tf.config.experimental.get_device_details(gpus[index]).get("compute_capability") or (0, 0)
    require_convolutions(gpu_names()[index], capability)
    return Device(f"gpu:{index}", gpu_names()[index], threads, has_bfloat16=capability >= AMPERE)


def require_convolutions(card: str, capability: tuple[int, int]) -> None:
    """TensorFlow lists a card whether or not cuDNN can drive it."""
    try:
        tf.nn.conv2d(tf.ones((1, 4, 4, 2)), tf.ones((3, 3, 2, 2)), 1, "SAME").numpy()
    except tf.errors.ResourceExhaustedError:
        raise InputError(
            f"the {card} has no free memory. Stop what is using it, or add --device cpu"
        ) from None
    except tf.errors.OpError:
        hint = "Update NVIDIA's driver and run: pip install --upgrade 'tensorflow[and-cuda]'"
        if (0, 0) < capability < TURING:
            hint = "cuDNN after 9.10 has dropped it, so run: pip install nvidia-cudnn-cu12==9.10.2.21"
        raise InputError(
            f"TensorFlow lists the {card}, but cannot convolve on it. {hint}, or add --device cpu"
        ) from None
