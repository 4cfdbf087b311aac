"""A pretrained network in two parts: the frozen stem, whose features are kept, and the rest."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from cbam_cli.config.schema import Config
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.models.building import without_softmax
from cbam_cli.training.devices import VERSIONS, Device
from cbam_cli.training.fast.frozen_stem import FLIPS, Features, last_frozen
from cbam_cli.training.latest import Latest

_features = Latest[Features]()


@dataclass(frozen=True)
class Stem:
    frozen: keras.Model
    rest: keras.Model  # from the stem's output to the logits
    digest: str  # of the frozen weights

    @classmethod
    def of(cls, model: keras.Model) -> Stem | None:
        if not (last := last_frozen(model)):
            return None
        frozen = keras.Model(model.input, last.output)
        digest = hashlib.sha256(b"".join(each.tobytes() for each in frozen.get_weights())).hexdigest()
        return cls(frozen, keras.Model(last.output, without_softmax(model).output), digest)

    def features(
        self,
        config: Config,
        dataset: Dataset,
        rows: dict[str, Integers],
        device: Device,
        flips: Sequence[str] = (),
    ) -> Features:
        images, needed = dataset.everything.images, np.unique(np.concatenate(list(rows.values())))
        if config.data.folds or 2 * len(needed) > len(images):  # which serves every other split too
            needed = np.arange(len(images))
        axes = [axis for name, axis in FLIPS.items() if name in flips]
        data = [dataset.digest, dataset.image_shape, dataset.pixel_range]
        network = [config.model.backbone, self.frozen.layers[-1].name, self.digest]
        # Another processor or library would round otherwise.
        key = [*data, *network, device.hardware, VERSIONS, os.environ.get("TF_ENABLE_ONEDNN_OPTS")]
        return _features.get(
            repr([key, axes, hash(needed.tobytes())]),
            lambda: Features(self.frozen, images, needed, axes, device.name == "cpu", key),
        )
