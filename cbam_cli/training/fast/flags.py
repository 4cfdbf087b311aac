"""TensorFlow's options for a CPU. They must be in the environment before it is imported."""

import os
import platform
from importlib.metadata import version

# Older releases drop XLA's barriers before they fuse, and so repeat a long sum in each loop that reads it.
KEEPS_BARRIERS = not version("tensorflow").startswith(("2.20.", "2.21."))
# LLVM otherwise unrolls the loop over a batch of 32 before it vectorises, and leaves scalar code.
BACKEND_OPTIONS = "xla_cpu_disable_loop_unrolling"
if KEEPS_BARRIERS:
    # XLA's new emitters take a third of a compilation. Between barriers, the old ones' loops are as fast.
    BACKEND_OPTIONS += ",xla_cpu_disable_new_fusion_emitters"
XLA_FLAGS = (f"--xla_backend_extra_options={BACKEND_OPTIONS}", "--xla_cpu_prefer_vector_width=512")
# Under oneDNN these corrupt memory when a dense layer meets a feature map: TensorFlow's issue 117700.
UNSAFE_WITH_ONEDNN = ("2.20.", "2.21.")


def set_flags() -> None:
    os.environ["XLA_FLAGS"] = " ".join([*XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])
    # TensorFlow leaves oneDNN off on most processors without AVX-512, where it is still twice as fast.
    if platform.machine().lower() in ("x86_64", "amd64"):
        is_unsafe = version("tensorflow").startswith(UNSAFE_WITH_ONEDNN)
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0" if is_unsafe else "1")
