"""How many images to put through a network at a time, when it is not training."""

import math

import keras

MOST_VALUES = 2**24  # in the largest map of a batch


def images_at_a_time(model: keras.Model, most: int) -> int:
    """A power of two, unless it is `most`."""
    outputs = (tensor for layer in model.layers for tensor in keras.tree.flatten(layer.output))
    largest = max(math.prod(side or 1 for side in tensor.shape[1:]) for tensor in outputs)
    return min(most, 1 << max(0, (MOST_VALUES // largest).bit_length() - 1))
