"""Where in the image each layer's positions lie."""

import keras

from cbam_cli.inspection.findings import Grid
from cbam_cli.layers.layout import Tensor


def grid_of(model: keras.Model, features: Tensor) -> Grid:
    """The centres of the receptive fields of a map's positions. Pixel (0, 0) is centred on 0."""
    by_tensor: dict[int, Grid] = {id(model.input): (0, 0, 1, 1)}
    for operation in (each for each in model.operations[1:] if not isinstance(each, keras.Model)):
        source, output = (keras.tree.flatten(each)[0] for each in (operation.input, operation.output))
        if id(source) not in by_tensor or len(source.shape) != 4 or len(output.shape) != 4:
            continue
        grid = by_tensor[id(source)]
        (top, down), (left, across) = (
            _along(operation, axis, source.shape[1 + axis], output.shape[1 + axis]) for axis in (0, 1)
        )
        by_tensor[id(output)] = (
            grid[0] + top * grid[2],
            grid[1] + left * grid[3],
            grid[2] * down,
            grid[3] * across,
        )
    # Behind a nested model the trail is lost, so the positions are spread evenly over the image.
    down, across = (model.input.shape[axis] / features.shape[axis] for axis in (1, 2))
    return by_tensor.get(id(features), ((down - 1) / 2, (across - 1) / 2, down, across))


def _along(layer: keras.Operation, axis: int, before: int, after: int) -> tuple[float, float]:
    """The first output's centre and the step, in input positions."""
    if isinstance(layer, keras.layers.ZeroPadding2D):
        return -layer.padding[axis][0], 1
    window = getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None)
    if not (window and hasattr(layer, "strides")) or after > before:
        return (before / after - 1) / 2, before / after
    stride = layer.strides[axis]
    span = (window[axis] - 1) * getattr(layer, "dilation_rate", (1, 1))[axis]
    padding = max(0, (after - 1) * stride + span + 1 - before) // 2
    return span / 2 - padding, stride
