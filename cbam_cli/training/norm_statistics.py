"""Measures batch norm's statistics afresh, so that they fit the weights that are scored.

The moving averages trail the weights. After few steps that costs tens of points, and most in attention
blocks, whose norms have the slowest averages.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.data.dataset import Images
from cbam_cli.layers.layout import Tensor
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.randomness import stream
from cbam_cli.training.batches import images_at_a_time
from cbam_cli.training.network import Network

MOST_IMAGES = 4096


def images_to_measure(count: int, epoch: int, is_last: bool) -> int:
    """A pass costs a third of training on the same images, so a long run can afford a sixteenth of them.

    Early epochs get more: their scores turn most on the statistics, and a long run has few of them.
    """
    wanted = MOST_IMAGES if is_last else min(MOST_IMAGES / 2, max(count / 16, 1024 / epoch))
    return min(count, int(wanted))


class NormStatistics:
    def __init__(self, network: Network, training_batch: int) -> None:
        self._network = network
        self._layers = [layer for _, layer in named_layers(network.model)]
        self._norms = [
            each
            for each in self._layers
            if isinstance(each, keras.layers.BatchNormalization) and each.trainable
        ]
        self._batch_size = max(min(training_batch, 256), images_at_a_time(network.model, 64))
        self._compiled = network.compiled(self._moments)

    def measure(self, images: Images, seed: int, count: int) -> None:
        """On about `count` of the images, as they will be met: without augmentation or dropout."""
        if not self._norms:
            return
        size = min(self._batch_size, len(images))
        rows = np.resize(stream(seed, "norms").permutation(len(images)), (max(1, round(count / size)), size))
        batches = [[each.numpy() for each in self._compiled(images[batch])] for batch in rows]
        for norm, moments in zip(self._norms, zip(*batches, strict=True), strict=True):
            means, variances = np.array(moments, np.float64).transpose(1, 0, 2)
            norm.moving_mean.assign(means.mean(axis=0))
            norm.moving_variance.assign(variances.mean(axis=0) + means.var(axis=0))

    def _moments(self, pixels: Tensor) -> list[Tensor]:
        """A norm that the model holds in inference mode, as pretrained ones often are, keeps its own."""
        with self._measuring():
            self._network.forward(self._network.weights(), pixels, training=True)
        return [tf.stack([norm.moving_mean.value, norm.moving_variance.value]) for norm in self._norms]

    @contextmanager
    def _measuring(self) -> Iterator[None]:
        """Without momentum, a moving average is the last batch's own statistic."""
        dropouts = [each for each in self._layers if isinstance(each, keras.layers.Dropout)]
        settings = [(norm, "momentum") for norm in self._norms] + [(each, "rate") for each in dropouts]
        originals = [getattr(layer, name) for layer, name in settings]
        for layer, name in settings:
            setattr(layer, name, 0.0)
        try:
            yield
        finally:
            for (layer, name), original in zip(settings, originals, strict=True):
                setattr(layer, name, original)
