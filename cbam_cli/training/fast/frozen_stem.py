"""Frozen layers before the first that trains give the same output for a whole study, so it is made once."""

import math
from collections import Counter
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.data.dataset import Integers, Pixels, Rows, Subset
from cbam_cli.layers.cbam import CBAM
from cbam_cli.layers.eca import ECA
from cbam_cli.layers.layout import Tensor
from cbam_cli.models.building import BLOCK_NAME
from cbam_cli.system import cache
from cbam_cli.system.locks import locked
from cbam_cli.training.batches import images_at_a_time
from cbam_cli.training.fast.convolutions import Plan, fast_convolutions
from cbam_cli.training.fast.fused_norm import fuse_batch_norms
from cbam_cli.training.fast.threads import side_by_side

FLIPS = {"flip-vertical": 0, "flip": 1}  # the augmentations with few outcomes, and the axis of each
SHARDS = 32  # workers share these out, and a killed one loses only the last


def last_frozen(model: keras.Model) -> keras.layers.Layer | None:
    """The last layer of a built-in backbone whose output is fixed, and is all that later ones read."""
    readers = Counter(id(tensor) for layer in model.layers[1:] for tensor in keras.tree.flatten(layer.input))
    pending, last, has_weights = {id(model.input)}, None, False
    for layer in model.layers[1:]:
        if layer.trainable_weights or BLOCK_NAME.fullmatch(layer.name):
            break
        for tensor in keras.tree.flatten(layer.input):
            readers[id(tensor)] -= 1
        pending = {each for each in pending if readers[each]} | {id(layer.output)}
        has_weights = has_weights or bool(layer.weights)
        is_padding = isinstance(layer, keras.layers.ZeroPadding2D)
        if has_weights and len(pending) == 1 and len(layer.output.shape) == 4 and not is_padding:
            last = layer
    return last


def on_means(trained: keras.Model) -> keras.Model | None:
    """The same function of a map's mean over its positions, if that is all that it depends on.

    A gate for each channel commutes with the pooling after it, and these gates read only the means.
    """
    pools = [isinstance(layer, keras.layers.GlobalAveragePooling2D) for layer in trained.layers]
    if not any(pools) or not all(map(_reads_only_means, trained.layers[1 : pools.index(True)])):
        return None
    output = means = keras.Input((1, 1, trained.input.shape[3]))
    for layer in trained.layers[1:]:
        output = layer(output)
    return keras.Model(means, output)


def _reads_only_means(layer: keras.layers.Layer) -> bool:
    if type(layer) is CBAM:
        return bool(layer.by_channel.pooling == "avg" and not layer.spatial)
    return type(layer) is ECA


class Features:
    """The stem's output for some of the images: as they are, and then in each way of flipping them.

    They are kept in the cache if it has the room, and otherwise computed whenever they are read.
    """

    def __init__(
        self, stem: keras.Model, images: Pixels, rows: Integers, axes: list[int], on_cpu: bool, key: list[Any]
    ) -> None:
        """`rows` are in order, `axes` may be flipped, and `key` says which weights, images and device."""
        self._images, self._rows, self._axes = images, rows, axes
        self.shape = (len(rows) << len(axes), *stem.output.shape[1:])
        self._batch_size = images_at_a_time(stem, 64)
        self._shard_size = self._batch_size * math.ceil(len(rows) / SHARDS / self._batch_size)
        fuse_batch_norms(stem)

        def forward(pixels: Tensor) -> Tensor:
            with fast_convolutions(stem, Plan(on_cpu)):
                return stem(tf.cast(pixels, "float32") / 255, training=False)

        self._forward = tf.function(forward, autograph=False)
        self._shards: dict[tuple[int, int], NDArray[Any] | None] = {}  # by flip and first place
        if 4 * math.prod(self.shape) <= cache.capacity() / 2:  # so that they never push their images out
            self._fill(key)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: Integers) -> NDArray[np.float32]:
        features, missing = np.empty((len(indices), *self.shape[1:]), np.float32), []
        for position, index in enumerate(indices.tolist()):
            flip, place = divmod(index, len(self._rows))
            offset = place % self._shard_size
            if (shard := self._shards.get((flip, place - offset))) is None:
                missing.append(position)
            else:
                features[position] = shard[offset]
        if missing:
            features[missing] = self._computed(indices[missing])
        return features

    @cached_property
    def _means(self) -> NDArray[np.float32]:
        """Over each map's positions."""
        pieces = np.array_split(np.arange(len(self)), math.ceil(len(self) / self._batch_size / 4))
        return np.concatenate([self[each].mean(axis=(1, 2), keepdims=True) for each in pieces])

    def subset(
        self, rows: Integers, labels: Integers, means: bool = False, flips: NDArray[np.bool_] | None = None
    ) -> Subset:
        """For these rows of the images: the maps, or their means. `flips` are (down, across) for each."""
        places = np.searchsorted(self._rows, rows)
        if flips is not None:
            for bit, axis in enumerate(self._axes):
                places += flips[:, axis] * (len(self._rows) << bit)
        return Subset(Rows(self._means if means else self, places), labels)

    def _fill(self, key: list[Any]) -> None:
        """First takes each shard that no other process is making, and then waits for theirs."""
        starts = range(0, len(self._rows), self._shard_size)
        pending = [(flip, start) for flip in range(1 << len(self._axes)) for start in starts]
        for waits in (False, True):
            for flip, start in [each for each in pending if each not in self._shards]:
                rows = self._rows[start : start + self._shard_size]
                path = cache.path_for(*key, self._flipped_axes(flip), rows.tolist())
                with locked(path, waits=waits) as has_lock:
                    if (shard := cache.mapped(path)) is None and not (has_lock or waits):
                        continue
                    if (
                        shard is None
                        and (shard := cache.draft((len(rows), *self.shape[1:]), "f4")) is not None
                    ):
                        shard[:] = self._computed(flip * len(self._rows) + start + np.arange(len(rows)))
                        shard = cache.published(shard, path)
                    self._shards[flip, start] = None if shard is None else np.asarray(shard)

    def _flipped_axes(self, flip: int) -> list[int]:
        return [axis for bit, axis in enumerate(self._axes) if flip >> bit & 1]

    def _computed(self, indices: Integers) -> NDArray[np.float32]:
        def compute(start: int) -> Any:
            batch = indices[start : start + self._batch_size]
            flips, places = np.divmod(np.resize(batch, self._batch_size), len(self._rows))
            pixels = [
                np.flip(image, tuple(self._flipped_axes(flip)))
                for image, flip in zip(self._images[self._rows[places]], flips.tolist(), strict=True)
            ]
            return self._forward(np.stack(pixels)).numpy()[: len(batch)]

        is_traced = bool(self._forward.experimental_get_tracing_count())
        return np.concatenate([*side_by_side(compute, range(0, len(indices), self._batch_size), is_traced)])
