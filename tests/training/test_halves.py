"""A batch that goes through a network in halves, against stock Keras."""

from unittest.mock import Mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from cbam_cli.layers import CBAM, SpatialAttention
from cbam_cli.layers.layout import CHANNELS_LAST
from cbam_cli.plugins import BLOCKS
from cbam_cli.system import machine
from cbam_cli.training.fast import (
    convolutions,
    first_layer,
    halved_norm,
    halves,
    loops,
    strided,
    winograd_rows,
    winograd_tiles,
)
from cbam_cli.training.fast.halved_layout import Halved
from cbam_cli.training.network import Network
from tests.training.test_fast import value_and_gradients

needs_halves = pytest.mark.skipif(not halves.can_keep_halves(), reason="needs oneDNN on x86")


@pytest.fixture(autouse=True)
def halve_small_maps(monkeypatch):
    monkeypatch.setattr(convolutions, "FEWEST_VALUES_TO_HALVE", 0)
    monkeypatch.setattr(convolutions, "FEWEST_VALUES_TO_KEEP_HALVED", 0)
    monkeypatch.setattr(winograd_tiles, "FEWEST_TILES", 0)


def normal(*shape):
    return tf.constant(np.random.default_rng(0).normal(size=shape), "float32")


def assert_close(found, expected, tolerance=1e-5):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * max(1, np.abs(theirs).max()))


def assert_convolves_as_stock(convolve, x, kernel, stride=1, tolerance=1e-5):
    kernel = tf.Variable(kernel)
    ours = tf.function(
        lambda: value_and_gradients(lambda x: convolve(x, kernel), x, [kernel]), autograph=False
    )
    stock = value_and_gradients(lambda x: tf.nn.conv2d(x, kernel, stride, "SAME"), x, [kernel])
    assert_close(ours(), stock, tolerance)


def normed(features, **options):
    convolved = layers.Conv2D(16, 3, padding="same", use_bias=False)(features)
    return layers.BatchNormalization(momentum=0.5, **options)(convolved)


def residual(features, block):
    return layers.ReLU()(layers.Add()([block(normed(features)), features]))


def read_twice(features):
    features = normed(features)
    return layers.Add()([layers.ReLU()(features), layers.Activation("tanh")(features)])


def strided_twice(features):
    features = layers.ZeroPadding2D(((0, 1), (0, 0)))(features)
    return layers.Add()([layers.Conv2D(8, size, 2, "same")(features) for size in (1, 3)])


class Branched(layers.Layer):
    """Its convolution is traced in a graph of its own, as under stochastic depth."""

    def build(self, shape):
        self.conv = layers.Conv2D(32, 3, padding="same", use_bias=False)
        self.conv.build(shape)

    def call(self, features):
        return keras.ops.cond(keras.ops.max(features) > 0, lambda: self.conv(features), lambda: features)


def read_in_a_branch_first(features):
    features = layers.Conv2D(32, 3, padding="same", use_bias=False)(features)
    return layers.Add()([layers.BatchNormalization()(features), layers.ReLU()(Branched()(features))])


BODIES = {
    **{name: lambda x, block=block: residual(x, block.code.load()()) for name, block in BLOCKS.items()},
    "both gates": lambda x: residual(x, CBAM("combination", spatial=True, reduction=2)),
    "parallel gates": lambda x: CBAM("combination", spatial=True, reduction=2, order="parallel")(x),
    "a gate's norm": lambda x: SpatialAttention(spatial_kernel=7, spatial_norm=True)(x),
    "direct": lambda x: SpatialAttention("direct")(x),
    "a ceiling": lambda x: layers.ReLU(0.5)(normed(x)),
    "a leak": lambda x: layers.ReLU(negative_slope=0.3)(normed(x)),
    "a frozen norm": lambda x: layers.ReLU()(normed(x, trainable=False)),
    "a sum's ceiling": lambda x: layers.ReLU(0.5)(layers.Add()([normed(x), x])),
    "a broadcast sum": lambda x: layers.ReLU()(layers.Add()([x, layers.Conv2D(1, 1)(x)])),
    "a branch": read_in_a_branch_first,
    "read twice": read_twice,
    "pooled": lambda x: layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D()(layers.DepthwiseConv2D(3)(x))),
    "strided": strided_twice,
    "a last pooling": lambda x: layers.GlobalAveragePooling2D()(CBAM("avg", reduction=2)(x)),
    "a pooling beside": lambda x: layers.Add()(
        [layers.GlobalAveragePooling2D()(x), layers.GlobalMaxPooling2D()(x)]
    ),
    "biased": lambda x: layers.Conv2D(16, 3, padding="same", activation="tanh")(x),
}


def random_model(body):
    images = keras.Input((9, 6, 1))
    features = body(layers.ReLU()(normed(images)))
    model = keras.Model(images, layers.Dense(3, name="head")(layers.Flatten()(features)))
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(random.normal(scale=0.3, size=weight.shape))
    return model


PIXELS = np.random.default_rng(0).integers(256, size=(7, 9, 6, 1), dtype="uint8")
PIXELS[:3] //= 4  # the halves differ in size, mean and variance


def traced_step(network, precision="float32"):
    def step():
        weights = network.weights()
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logits, _ = network.forward(weights, PIXELS, True, precision, is_frequent=True)
            total = tf.reduce_sum(logits * normal(7, 3))
        return [logits, *tape.gradient(total, weights)]

    return tf.function(step, autograph=False).get_concrete_function()


@needs_halves
@pytest.mark.parametrize("vector", [machine.AVX2_FLOATS, machine.AVX512_FLOATS])
@pytest.mark.parametrize("body", BODIES)
def test_a_step_has_the_stock_value_gradients_and_statistics(body, vector, monkeypatch):
    monkeypatch.setattr(machine, "vector_floats", lambda: vector)  # so that any processor tries both methods
    monkeypatch.setattr(halved_norm, "normalised", Mock(wraps=halved_norm.normalised))
    ours, stock = random_model(BODIES[body]), random_model(BODIES[body])
    stock.set_weights(ours.get_weights())
    with tf.GradientTape() as tape:
        logits = stock(PIXELS / np.float32(255), training=True)
        total = tf.reduce_sum(logits * normal(7, 3))
    step = traced_step(Network(ours))
    assert_close(step(), [logits, *tape.gradient(total, stock.trainable_weights)], 1e-4)
    assert_close(ours.get_weights(), stock.get_weights())
    halved_norm.normalised.assert_called()


@needs_halves
@pytest.mark.parametrize("body", ["both gates", "direct", "coordinate", "a last pooling"])
def test_bfloat16_halves_are_near_the_exact_ones(body):
    network = Network(random_model(BODIES[body]))
    coarse, exact = (
        np.concatenate(traced_step(network, each)(), axis=None) for each in ("bfloat16", "float32")
    )
    assert 1e-4 < np.linalg.norm(coarse - exact) / np.linalg.norm(exact) < 0.1


@needs_halves
@pytest.mark.parametrize(
    "body", [lambda x: x, lambda x: layers.ReLU()(layers.Add()([x, x]))], ids=["norm", "sum"]
)
def test_a_diverged_map_is_not_hidden_by_the_fused_relu(body):
    model = random_model(body)
    model.weights[0].assign(model.weights[0] * np.nan)
    assert np.isnan(traced_step(Network(model))()[0]).all()


@needs_halves
@pytest.mark.parametrize(
    ("height", "side", "channels"), [(4, 4, 32), (9, 5, 48), (17, 6, 16), (7, 7, 64), (20, 7, 16)]
)
@pytest.mark.parametrize("method", [winograd_rows, winograd_tiles], ids=["rows", "tiles"])
def test_winograds_loops_have_the_stock_value_and_gradients(method, height, side, channels):
    x, kernel = normal(3, height, side + 1, channels), normal(3, 3, channels, 32)
    assert method.best_side(x.shape, 32) == side
    assert_convolves_as_stock(
        lambda x, kernel: method.convolve([x], kernel, side)[0], x, kernel, tolerance=2e-5
    )


@pytest.mark.parametrize("shape", [(3, 6, 10, 8), (2, 2, 4, 16), (2, 4, 2, 8)])
@pytest.mark.parametrize("size", [1, 3])
def test_a_strided_layers_loops_have_the_stock_value_and_gradients(shape, size):
    assert strided.suits(shape)
    assert_convolves_as_stock(strided.convolve, normal(*shape), normal(size, size, shape[3], 5), stride=2)


@needs_halves
@pytest.mark.parametrize(
    ("padding", "vector", "is_product"),
    [((1, 0), 8, True), ((1, 0), 16, False), ((0, 0), 8, False), ((1, 1), 8, False)],
    ids=["even sides", "AVX-512", "odd height", "odd width"],
)
def test_only_some_strided_layers_become_products(padding, vector, is_product, monkeypatch):
    monkeypatch.setattr(machine, "vector_floats", lambda: vector)
    pad = layers.ZeroPadding2D([(0, each) for each in padding])
    step = traced_step(Network(random_model(lambda x: layers.Conv2D(8, 3, 2, "same")(pad(x)))))
    assert all(each.type != "Conv2D" for each in step.graph.get_operations()) == is_product


def test_the_first_layer_has_the_stock_value_and_gradients_in_colour():
    assert_convolves_as_stock(first_layer.convolve, normal(2, 5, 4, 3), normal(3, 3, 3, 8))


@pytest.mark.parametrize(
    ("offer", "launches", "traces"),
    [
        (loops.inlined, 2, 3),
        (loops.deferred, 2, 2),
        (lambda loop: lambda x: loops.kept(loops.inlined(loop)(x)), 3, 1),
    ],
    ids=["inlined", "deferred", "kept"],
)
def test_readers_take_a_loop_into_their_launches(offer, launches, traces):
    x, traced = normal(4, 3), []

    def doubled(values):
        traced.append(values)
        return 2 * values

    @tf.function(autograph=False)
    def read(values):
        maps = tf.identity(offer(doubled)(values))
        return [loops.compiled(each)(maps) for each in (tf.reduce_sum, tf.reduce_max)]

    assert_close(read(x), [2 * np.sum(x), 2 * np.max(x)])
    graph = read.get_concrete_function(x).graph
    needed = tf.compat.v1.graph_util.extract_sub_graph(
        graph.as_graph_def(), [each.op.name for each in graph.outputs]
    )
    assert (sum(node.op == "PartitionedCall" for node in needed.node), len(traced)) == (launches, traces)


@pytest.mark.parametrize(("axes", "channels"), [((1, 2), 6), (3, 6), (3, 24)])
def test_tied_maxima_share_the_gradient(axes, channels):
    x = tf.round(normal(3, 4, 5, channels))

    def gated(layout, features):
        return layout.scale(features, layout.max(features, axes) + 3 * layout.mean(features, axes))

    @tf.function(autograph=False)
    def ours():
        return value_and_gradients(lambda x: gated(Halved(), halves.joined(halves.halves_of(x))), x, [])

    assert_close(ours(), value_and_gradients(lambda x: gated(CHANNELS_LAST, x), x, []))


@pytest.mark.parametrize(
    ("shape", "size"), [((2, 5, 7, 2), 3), ((2, 2, 3, 2), 7), ((1, 1, 1, 1), 3), ((2, 4, 3, 1), 1)]
)
def test_a_gates_convolution_matches_stock(shape, size):
    x, layer = normal(*shape), layers.Conv2D(1, size, padding="same", bias_initializer="ones")
    layer.build(shape)
    ours = tf.function(
        lambda: value_and_gradients(lambda x: Halved().conv(layer, x), x, layer.weights), autograph=False
    )
    assert_close(ours(), value_and_gradients(layer, x, layer.weights))


def test_rounding_is_that_of_a_cast():
    ties = [1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8]
    values = tf.concat([normal(1000), [*ties, 0, 3.4e38, np.inf, -np.inf, np.nan]], axis=0)
    found = loops.inlined(lambda _, values: values)(tf.zeros(1, "bfloat16"), values)
    expected = tf.cast(values, "bfloat16")
    np.testing.assert_array_equal(tf.cast(found, "float32"), tf.cast(expected, "float32"))
