"""Users' own blocks and backbones. A plug-in file uses `block` and `backbone`; `--plugin` loads it."""

import inspect
import re
import traceback
import typing
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from cbam_cli import framework
from cbam_cli.config import backbones, blocks
from cbam_cli.config.schema import Config
from cbam_cli.config.values import word
from cbam_cli.errors import InputError
from cbam_cli.plugin_files import Plugin

__all__ = ["backbone", "block"]

Registered = TypeVar("Registered", bound=Callable[..., Any])
_owners: dict[type, Plugin] = {}  # of each schema that a plug-in has added
_loaded: list[Plugin] = []


def block(name: str) -> Callable[[Registered], Registered]:
    """Registers a Keras layer as `attention.block: name`. Its constructor's arguments become config keys."""

    def register(layer: Registered) -> Registered:
        import keras

        if not inspect.getfullargspec(inspect.unwrap(layer.__init__)).varkw:
            raise TypeError(f"the constructor of {name} must take **kwargs, and pass them to its base class")
        keys = _keys(layer.__init__, skip=1, reserved=blocks.Block)
        _add(blocks.BLOCKS, name, blocks.block(name, layer, keys))
        keras.saving.register_keras_serializable("cbam_plugin", name)(layer)
        return layer

    return register


def backbone(name: str) -> Callable[[Registered], Registered]:
    """Registers `function(images, attend, …)` as `model.backbone: name`. Further arguments become keys."""

    def register(function: Registered) -> Registered:
        keys = _keys(function, skip=2, reserved=backbones.Backbone)
        _add(backbones.BACKBONES, name, backbones.backbone(name, staticmethod(function), keys))
        return function

    return register


def load(plugins: Iterable[Plugin]) -> None:
    for plugin in plugins:
        if any(plugin.digest == other.digest for other in _loaded):
            continue
        framework.start()
        before = _schemas()
        try:
            plugin.execute()
        except Exception as error:
            frames = [
                each for each in traceback.extract_tb(error.__traceback__) if each.filename in plugin.files
            ]
            place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else plugin.entry
            raise InputError(f"{place}: {type(error).__name__}: {error}") from None
        if _schemas() == before:
            raise InputError(f"{plugin.entry}: registers nothing. Use @plugins.block or @plugins.backbone")
        _owners.update(dict.fromkeys(_schemas() - before, plugin))
        _loaded.append(plugin)


def loaded() -> tuple[Plugin, ...]:
    return tuple(_loaded)


def used_by(config: Config) -> list[Plugin]:
    owners = [_owners.get(type(section)) for section in (config.attention, config.model)]
    return [plugin for plugin in _loaded if plugin in owners]


def _schemas() -> set[type]:
    return {*blocks.BLOCKS.values(), *backbones.BACKBONES.values()}


def _add(table: dict[str, Any], name: str, schema: type) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError(f"{name!r} cannot be a name: use lower-case letters, digits, - and _")
    if word(name) in {"none", *map(word, table)}:
        raise ValueError(f"the name {name} is taken")
    table[name] = schema


def _keys(function: Callable[..., Any], skip: int, reserved: Any) -> dict[str, Any]:
    """(type, default) for each named argument after the first `skip`."""
    if function.__module__.startswith("keras."):  # a layer without a constructor of its own
        return {}
    hints = typing.get_type_hints(function, include_extras=True)
    keys: dict[str, Any] = {}
    for name, parameter in list(inspect.signature(function).parameters.items())[skip:]:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or name == "name":
            continue
        if name in reserved.model_fields or hasattr(reserved, name) or name in reserved.__class_vars__:
            raise ValueError(f"the argument {name} needs another name, as that one is cbam's own")
        required = parameter.default is parameter.empty
        if name not in hints and (required or parameter.default is None):
            raise ValueError(f"the argument {name} needs a type annotation")
        keys[name] = (hints.get(name, type(parameter.default)), ... if required else parameter.default)
    return keys
