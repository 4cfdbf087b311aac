"""Attention blocks as Keras layers. Importing this package lets Keras load models that contain them.

Every public layer in this folder is exported, as in `from cbam_cli.layers import CBAM`.
"""

import importlib
import pkgutil

import keras

_layers = {
    name: member
    for module in pkgutil.iter_modules(__path__)
    for name, member in vars(importlib.import_module(f"{__name__}.{module.name}")).items()
    if isinstance(member, type) and issubclass(member, keras.layers.Layer) and not name.startswith("_")
}
globals().update(_layers)
__all__ = sorted(_layers)
