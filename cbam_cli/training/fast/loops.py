"""XLA's loops between oneDNN's convolutions. Each is compiled once for a shape, whichever layers use it.

A launch costs as much as a pass over a small map, so a loop takes the loops that made its maps into its own
launch. Theirs stay in the graph, and run only if something else reads them. Loops compute in float32, and
have no gradients of their own.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier

Loop = Callable[..., Any]
ALIASES = ("Identity", "IdentityN")  # which `tf.custom_gradient` puts between a loop and its readers


class _Recipe(NamedTuple):
    loop: Loop
    sources: Sequence[Any]
    dtype: tf.DType
    is_costly: bool


def compiled(loop: Loop) -> Loop:
    """For a loop that needs a launch of its own, as a sum over a map does."""

    def call(*arguments: Any) -> Any:
        result, stored = _launch(loop, [*map(_source, arguments)])
        for index, maps in stored.items():
            if (origin := _origin(arguments[index])).graph is maps.graph:  # not in a plug-in's branch
                origin.source = maps
        return result

    return call


def inlined(loop: Loop) -> Loop:
    """For a map that is so cheap that each loop that reads it computes it afresh."""
    return partial(_offered, loop, False)


def deferred(loop: Loop) -> Loop:
    """For a map that the first `compiled` loop to read it computes, and stores for the others."""
    return partial(_offered, loop, True)


def kept(maps: Tensor) -> Tensor:
    """Makes later loops read this very map, since something else needs it stored."""
    _origin(maps).source = maps
    return maps


def _offered(loop: Loop, is_costly: bool, *arguments: Any) -> Tensor:
    """The map is stored in the precision of the first argument."""
    sources = [each if _is_costly(_source(each)) else _source(each) for each in arguments]
    recipe = _Recipe(loop, sources, arguments[0].dtype, is_costly)
    maps = _stored(recipe)
    maps.source = recipe
    return maps


def _source(argument: Any) -> Any:
    return getattr(_origin(argument), "source", argument)


def _origin(argument: Any) -> Any:
    while tf.is_symbolic_tensor(argument) and argument.op.type in ALIASES:
        argument = argument.op.inputs[argument.value_index]
    return argument


def _is_costly(source: Any) -> bool:
    return isinstance(source, _Recipe) and source.is_costly


@tf.function(jit_compile=True, autograph=False)
def _launch(loop: Loop, sources: Sequence[Any]) -> tuple[Any, dict[int, Tensor]]:
    costly = {index: each for index, each in enumerate(sources) if _is_costly(each)}
    stored = {index: optimization_barrier(_stored.python_function(each)) for index, each in costly.items()}
    return loop(*(_value(stored.get(index, each)) for index, each in enumerate(sources))), stored


@tf.function(jit_compile=True, autograph=False)
def _stored(recipe: _Recipe) -> Tensor:
    return _rounded(_value(recipe), recipe.dtype)


def _value(source: Any) -> Any:
    if isinstance(source, _Recipe):
        return source.loop(*map(_value, source.sources))
    return tf.cast(source, "float32") if tf.is_tensor(source) else source


def _rounded(values: Tensor, dtype: tf.DType) -> Tensor:
    """A cast from float32. XLA's own takes half as long again."""
    if dtype != tf.bfloat16:
        return values
    bits = tf.bitcast(values, tf.uint32)
    is_odd = tf.bitwise.right_shift(bits, 16) & 1  # a tie goes to the even neighbour
    return tf.bitcast(tf.cast(tf.bitwise.right_shift(bits + 0x7FFF + is_odd, 16), tf.uint16), dtype)
