"""The networks that train from scratch, from stock Keras layers. The tests check cbam against it too."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers, ops

Tensor = Any
Block = Callable[[Tensor], Tensor]


def channel_gate(x: Tensor, settings: dict[str, Any]) -> Tensor:
    width = x.shape[-1]
    first, second = layers.Dense(max(1, width // settings["reduction"]), "relu"), layers.Dense(width)
    pools = {"max": [ops.max], "avg": [ops.mean], "combination": [ops.max, ops.mean]}[settings["pooling"]]
    logits = [second(first(pool(x, axis=(1, 2), keepdims=True))) for pool in pools]
    if len(logits) == 1:
        return ops.sigmoid(logits[0])
    if settings["merge"] == "logits":
        return ops.sigmoid(logits[0] + logits[1])
    return ops.sigmoid(logits[0]) + ops.sigmoid(logits[1])


def spatial_gate(x: Tensor, settings: dict[str, Any]) -> Tensor:
    if settings["spatial_conv"] == "pooled":
        x = ops.stack([ops.max(x, axis=-1), ops.mean(x, axis=-1)], axis=-1)
    x = layers.Conv2D(1, settings["spatial_kernel"], padding="same", use_bias=not settings["spatial_norm"])(x)
    return ops.sigmoid(
        layers.BatchNormalization(epsilon=1e-5, gamma_initializer="zeros")(x)
        if settings["spatial_norm"]
        else x
    )


def cbam(x: Tensor, settings: dict[str, Any]) -> Tensor:
    gates = [] if settings["pooling"] == "none" else [channel_gate]
    if settings["spatial"]:
        gates.append(spatial_gate)
    y = x
    for gate in reversed(gates) if settings["order"] == "spatial-first" else gates:
        y = y * gate(x if settings["order"] == "parallel" else y, settings)
    return y


def eca(x: Tensor, settings: dict[str, Any]) -> Tensor:
    means = ops.expand_dims(ops.mean(x, axis=(1, 2)), -1)
    gate = layers.Conv1D(1, settings["kernel_size"], padding="same", use_bias=False, activation="sigmoid")(
        means
    )
    return x * layers.Reshape((1, 1, -1))(gate)


def simam(x: Tensor, settings: dict[str, Any]) -> Tensor:
    d = ops.square(x - ops.mean(x, axis=(1, 2), keepdims=True))
    v = ops.sum(d, axis=(1, 2), keepdims=True) / (x.shape[1] * x.shape[2] - 1)
    return x * ops.sigmoid(d / (4 * (v + settings["epsilon"])) + 0.5)


def coordinate(x: Tensor, settings: dict[str, Any]) -> Tensor:
    _, height, _, width = x.shape
    y = ops.concatenate([ops.mean(x, axis=2), ops.mean(x, axis=1)], axis=1)
    y = layers.Dense(max(8, width // settings["reduction"]))(y)
    y = ops.hard_silu(layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(y))
    rows, columns = (layers.Dense(width, "sigmoid")(part) for part in (y[:, :height], y[:, height:]))
    return x * ops.expand_dims(rows, 2) * ops.expand_dims(columns, 1)


def public(x: Tensor, settings: dict[str, Any]) -> Tensor:
    """With cbam's own layer, which also stands in for the blocks that are not written out here."""
    from cbam_cli.plugins import BLOCKS

    code = BLOCKS[settings["block"]].code
    return code.load()(**{key: settings[key] for key in code.keys})(x)


def normed(x: Tensor, filters: int, stride: int, size: int = 0) -> Tensor:
    x = layers.Conv2D(filters, size or max(3, stride + 1), stride, "same", use_bias=False)(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x)


def tiny(x: Tensor, block: Block, settings: dict[str, Any]) -> Tensor:
    return layers.Flatten()(block(layers.Conv2D(settings["width"], 3, 2, activation="relu")(x)))


def convnet(x: Tensor, block: Block, settings: dict[str, Any]) -> Tensor:
    for index in range(settings["depth"]):
        filters = settings["width"] << index
        x = ops.relu(normed(x, filters, 2 if index else settings["stem_stride"]))
        x = block(ops.relu(normed(x, filters, 1)))
    return layers.Dropout(settings["dropout"])(layers.GlobalAveragePooling2D()(x))


def resnet(x: Tensor, block: Block, settings: dict[str, Any]) -> Tensor:
    x = ops.relu(normed(x, settings["width"], settings["stem_stride"]))
    for filters in (settings["width"] << index for index in range(3) for _ in range(settings["depth"] // 6)):
        grows = filters != x.shape[-1]
        branch = block(normed(ops.relu(normed(x, filters, 1 + grows)), filters, 1))
        x = ops.relu(branch + (normed(x, filters, 2, size=1) if grows else x))
    return layers.GlobalAveragePooling2D()(x)


def stock_model(config: dict[str, Any], shape: tuple[int, ...], is_public: bool = False) -> keras.Model:
    attention, model = config["attention"], config["model"]
    written = {} if is_public else {"cbam": cbam, "eca": eca, "simam": simam, "coordinate": coordinate}
    kind = written.get(attention["block"], public)
    backbone = {"tiny": tiny, "convnet": convnet, "resnet": resnet}[model["backbone"]]
    images = keras.Input(shape)
    features = backbone(images, lambda x: kind(x, attention), model)
    return keras.Model(images, layers.Dense(10, "softmax")(features))
