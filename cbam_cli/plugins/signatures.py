"""Config keys from the arguments of a layer or a function, so that each default is written only there."""

import ast
import importlib
import inspect
import typing
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from cbam_cli.values import Section

Keys = dict[str, Any]  # each one's (type, default), as pydantic takes them
PACKAGE = Path(__file__).parent.parent


class BuiltIn:
    """Its defaults are read from the source: importing Keras to check a config would take seconds."""

    def __init__(self, path: str, *given: Any, **types: Any) -> None:
        """`path` is as in `layers.eca.ECA`. Its first arguments are `given`; `types` are its keys'."""
        self._module, _, self._name = path.rpartition(".")
        self._given, self._types = given, types

    def load(self) -> Any:
        code = getattr(importlib.import_module(f"cbam_cli.{self._module}"), self._name)
        return partial(code, *self._given) if self._given else code

    @cached_property
    def keys(self) -> Keys:
        file = PACKAGE.joinpath(*self._module.split(".")).with_suffix(".py")
        definition = _definitions(ast.parse(file.read_bytes()))[self._name]
        if isinstance(definition, ast.ClassDef):
            definition = _definitions(definition)["__init__"]
        arguments, defaults = definition.args.args, definition.args.defaults
        pairs = zip(arguments[len(arguments) - len(defaults) :], defaults, strict=True)
        return {each.arg: (self._types[each.arg], _value(default, file)) for each, default in pairs}


class Imported:
    """A user's layer or function. Its annotations, or else its defaults, give the keys' types."""

    def __init__(self, target: Any, function: Callable[..., Any], skip: int, section: type[Section]) -> None:
        """The keys are the named arguments of `function` after the first `skip`."""
        self._target = target
        self.keys: Keys = {}
        if function.__module__.startswith("keras."):  # a layer without a constructor of its own
            return
        hints = typing.get_type_hints(function, include_extras=True)
        for name, parameter in list(inspect.signature(function).parameters.items())[skip:]:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or name == "name":
                continue
            if name in section.model_fields or hasattr(section, name):
                raise ValueError(f"the argument {name} needs another name, as that one is cbam's own")
            required = parameter.default is parameter.empty
            if name not in hints and (required or parameter.default is None):
                raise ValueError(f"the argument {name} needs a type annotation")
            annotation = hints.get(name) or _type_of(parameter.default)
            self.keys[name] = (annotation, ... if required else parameter.default)

    def load(self) -> Any:
        return self._target


def _definitions(scope: ast.Module | ast.ClassDef) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for statement in scope.body:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef):
            found[statement.name] = statement
        elif isinstance(statement, ast.Assign):
            found[ast.unparse(statement.targets[0])] = statement.value
    return found


def _value(default: ast.expr, file: Path) -> Any:
    """A literal, or a constant of a module beside this one, as in `channel.REDUCTION`."""
    if isinstance(default, ast.Attribute):
        neighbour = file.with_stem(ast.unparse(default.value))
        default = _definitions(ast.parse(neighbour.read_bytes()))[default.attr]
    return ast.literal_eval(default)


def _type_of(default: Any) -> Any:
    if not isinstance(default, tuple | list) or len(set(map(type, default))) != 1:
        return type(default)
    element = _type_of(default[0])
    return tuple[element, ...] if isinstance(default, tuple) else list[element]  # type: ignore[valid-type]
