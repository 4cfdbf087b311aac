"""How many images to put through a network at a time, when it is not training."""

import keras

from cbam_cli.models.memory import output_sizes

MOST_VALUES = 2**24  # in the largest map of a batch


def images_at_a_time(model: keras.Model, most: int) -> int:
    """A power of two, unless it is `most`."""
    fitting = max(1, MOST_VALUES // max(output_sizes(model)))
    return min(most, 1 << (fitting.bit_length() - 1))
