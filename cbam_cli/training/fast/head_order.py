"""The order of the head's weights, which the batch-last path keeps in its own way."""

import math
from itertools import takewhile
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

# The kernel's axes: k for the classes, and the channels, height and width of the features.
OURS, KERAS, CHECKPOINT = "kchw", "hwck", "chwk"


def reordered(model: keras.Model, flat: NDArray[Any], source: str, target: str) -> NDArray[Any]:
    """`flat` has a value for each trainable weight of the model."""
    *_, flatten, head = model.layers
    lengths = dict(zip(KERAS, (*flatten.input.shape[1:], head.units), strict=True))
    earlier = takewhile(lambda weight: weight is not head.kernel, model.trainable_weights)
    start = sum(math.prod(weight.shape) for weight in earlier)
    before, kernel, after = np.split(flat, [start, start + math.prod(head.kernel.shape)])
    kernel = np.einsum(f"{source}->{target}", kernel.reshape([lengths[axis] for axis in source]))
    return np.concatenate([before, kernel, after], axis=None)
