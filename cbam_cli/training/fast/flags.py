"""TensorFlow's options for a CPU. They must be in the environment before it is imported."""

import os
import platform
from importlib.metadata import version

RELEASE, OLDER_RELEASES = version("tensorflow"), ("2.20.", "2.21.")
# Those drop XLA's barriers before they fuse, and so repeat a long sum in each loop that reads it.
KEEPS_BARRIERS = not RELEASE.startswith(OLDER_RELEASES)
# LLVM otherwise unrolls the loop over a batch of 32 before it vectorises, and leaves scalar code.
BACKEND_OPTIONS = "xla_cpu_disable_loop_unrolling"
if KEEPS_BARRIERS:
    # XLA's new emitters take a third of a compilation. Between barriers, the old ones' loops are as fast.
    BACKEND_OPTIONS += ",xla_cpu_disable_new_fusion_emitters"
XLA_FLAGS = (f"--xla_backend_extra_options={BACKEND_OPTIONS}", "--xla_cpu_prefer_vector_width=512")


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def set_flags() -> None:
    os.environ["XLA_FLAGS"] = " ".join([*XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])
    # TensorFlow leaves oneDNN off on most processors without AVX-512, where it is still twice as fast.
    # Under it, older releases corrupt memory when a dense layer meets a feature map: their issue 117700.
    if is_x86():
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0" if RELEASE.startswith(OLDER_RELEASES) else "1")
        # Or each step plans each kernel's gradient anew.
        os.environ.setdefault("TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE", "false")
