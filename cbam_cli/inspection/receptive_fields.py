"""Where in the image each layer's positions lie."""

from collections.abc import Iterable

import keras

from cbam_cli.inspection.findings import Grid


def grids(model: keras.Model, wanted: Iterable[keras.layers.Layer] = ()) -> dict[str, Grid]:
    """For each layer, the centres of its output positions' receptive fields. Pixel (0, 0) is centred on 0.

    Behind a nested model the trail is lost, so the `wanted` layers there are spread evenly over the image.
    """
    by_tensor: dict[int, Grid] = {id(model.input): (0, 0, 1, 1)}
    by_name: dict[str, Grid] = {}
    for operation in model.operations[1:]:
        if isinstance(operation, keras.Model):
            continue
        source, output = (keras.tree.flatten(each)[0] for each in (operation.input, operation.output))
        if id(source) not in by_tensor or len(source.shape) != 4 or len(output.shape) != 4:
            continue
        grid = by_tensor[id(source)]
        (top, down), (left, across) = (
            _along(operation, axis, source.shape[1 + axis], output.shape[1 + axis]) for axis in (0, 1)
        )
        grid = (grid[0] + top * grid[2], grid[1] + left * grid[3], grid[2] * down, grid[3] * across)
        by_tensor[id(output)] = by_name[operation.name] = grid
    for layer in wanted:
        down, across = (model.input.shape[axis] / layer.output.shape[axis] for axis in (1, 2))
        by_name.setdefault(layer.name, ((down - 1) / 2, (across - 1) / 2, down, across))
    return by_name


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
