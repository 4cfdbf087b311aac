"""XLA's options for a CPU. They must be in the environment before TensorFlow is imported."""

XLA_FLAGS = (
    # LLVM otherwise unrolls the loop over a batch of 32 before it vectorises, and leaves scalar code.
    "--xla_backend_extra_options=xla_cpu_disable_loop_unrolling",
    "--xla_cpu_prefer_vector_width=512",
)
