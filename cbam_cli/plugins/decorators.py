"""What a user's file calls. Outside `--plugin` the file can still be imported, to open a saved model."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from cbam_cli.plugins.registry import BACKBONES, BLOCKS, Registry
from cbam_cli.plugins.signatures import Imported
from cbam_cli.plugins.source_files import Plugin

now_loading: ContextVar[Plugin | None] = ContextVar("now_loading", default=None)


def block[Registered: Callable[..., Any]](name: str) -> Callable[[Registered], Registered]:
    """Registers a Keras layer as `attention.block: name`.

    The layer maps (batch, height, width, channels) to the same shape. Its constructor's arguments
    become config keys, and it passes `**kwargs` on to its base class.
    """

    def register(layer: Registered) -> Registered:
        import keras

        if not inspect.getfullargspec(inspect.unwrap(layer.__init__)).varkw:
            raise TypeError(f"the constructor of {name} must take **kwargs, and pass them to its base class")
        _add(BLOCKS, name, Imported(layer, layer.__init__, 1, BLOCKS.base))
        keras.saving.register_keras_serializable("cbam_plugin", name)(layer)
        return layer

    return register


def backbone[Registered: Callable[..., Any]](name: str) -> Callable[[Registered], Registered]:
    """Registers `function(images, attend, …)` as `model.backbone: name`.

    The function returns features for the head, and calls `attend(features, stage)` wherever a block
    may go. Its further arguments become config keys.
    """

    def register(function: Registered) -> Registered:
        _add(BACKBONES, name, Imported(function, function, 2, BACKBONES.base))
        return function

    return register


def _add(registry: Registry, name: str, code: Imported) -> None:
    if plugin := now_loading.get():
        registry.add(name, code, plugin=plugin)
        registry[name].schema.model_rebuild()  # so that a type that pydantic refuses is named with its line
