"""What a pool must know of the speed tricks' memory, without importing TensorFlow."""

MOST_STEM_BYTES = 1_200_000_000  # a worker holds up to three copies
