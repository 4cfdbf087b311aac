"""TensorFlow's options for a CPU. They must be in the environment before it is imported."""

import os
import platform

BACKEND_OPTIONS = (
    # LLVM otherwise unrolls the loop over a batch of 32 before it vectorises, and leaves scalar code.
    "xla_cpu_disable_loop_unrolling",
    # XLA's new emitters take a third of a compilation. Between barriers, the old ones' loops are as fast.
    "xla_cpu_disable_new_fusion_emitters",
)
XLA_FLAGS = (f"--xla_backend_extra_options={','.join(BACKEND_OPTIONS)}", "--xla_cpu_prefer_vector_width=512")


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def set_flags() -> None:
    os.environ["XLA_FLAGS"] = " ".join([*XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])
    # TensorFlow leaves oneDNN off on most processors without AVX-512, where it is still twice as fast.
    if is_x86():
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        # Or each step plans each kernel's gradient anew.
        os.environ.setdefault("TF_MKL_OPTIMIZE_PRIMITIVE_MEMUSE", "false")
