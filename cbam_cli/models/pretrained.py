"""Puts a .safetensors file with timm's names into a backbone's layers."""

import keras
import safetensors.numpy

from cbam_cli.data.weights import Weights
from cbam_cli.errors import InputError

# For each kind of layer, PyTorch's name for each of its weights, and how to turn the axes into Keras's.
KINDS: dict[type, list[tuple[str, tuple[int, ...]]]] = {
    keras.layers.Conv2D: [("weight", (2, 3, 1, 0))],
    keras.layers.DepthwiseConv2D: [("weight", (2, 3, 0, 1))],
    keras.layers.BatchNormalization: [
        (name, (0,)) for name in ("weight", "bias", "running_mean", "running_var")
    ],
}
HEADS = ("fc.", "classifier.")


def load_pretrained(model: keras.Model, weights: Weights, backbone: str) -> None:
    stored = safetensors.numpy.load(weights.content)
    refusal = f"{weights.path}: does not hold the weights of timm's {backbone}"
    for layer in (each for each in model.layers if type(each) in KINDS):
        for variable, (part, axes) in zip(layer.weights, KINDS[type(layer)], strict=True):
            key = f"{layer.name}.{part}"
            if key not in stored:
                raise InputError(f"{refusal}: it lacks {key}")
            value = stored.pop(key)
            if value.ndim != len(axes) or value.transpose(axes).shape != variable.shape:
                raise InputError(f"{refusal}: its {key} has the shape {value.shape}")
            variable.assign(value.transpose(axes).astype("float32"))
    # A deeper network has every weight of a shallower one, and more.
    if extra := [
        key for key in stored if not key.startswith(HEADS) and not key.endswith("num_batches_tracked")
    ]:
        raise InputError(f"{refusal}: it also has {min(extra)}")
