import keras
from pydantic import PositiveFloat

from cbam_cli import plugins
from cbam_cli.layers import Attention


@plugins.block("contrast")
class Contrast(Attention):
    """Gates each position by how far its activity lies above the image's mean."""

    def __init__(self, sharpness: PositiveFloat = 1.0, **kwargs):
        super().__init__(**kwargs)
        self.sharpness = sharpness

    def gates(self, features, layout=None, training=False):
        activity = keras.ops.mean(features, axis=3, keepdims=True)
        excess = activity - keras.ops.mean(activity, axis=(1, 2), keepdims=True)
        return {"contrast": keras.ops.sigmoid(self.sharpness * excess)}


@plugins.backbone("pooled")
def pooled(images, attend, width: int = 8):
    features = keras.layers.Conv2D(width, 5, activation="relu", name="stem")(images)
    return attend(keras.layers.AveragePooling2D(2, name="pool")(features), stage=1)
