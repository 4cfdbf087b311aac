"""The fast paths against stock Keras, under the XLA flags that we ship."""

import os
import threading
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from benchmarks.peers.stock_model import stock_model
from cbam_cli.data.dataset import Split
from cbam_cli.layers import ECA, SpatialAttention
from cbam_cli.layers.layout import CHANNELS_LAST
from cbam_cli.metrics.tally import log_probabilities
from cbam_cli.models.building import build_model
from cbam_cli.plugins import BLOCKS
from cbam_cli.system import machine
from cbam_cli.training.epoch_plan import plan_epoch
from cbam_cli.training.fast import flags, gradients, winograd
from cbam_cli.training.fast.batch_last import BATCH_LAST
from cbam_cli.training.fast.convolutions import Plan, fast_convolutions
from cbam_cli.training.fast.threads import one_ahead
from cbam_cli.training.inference import Inference
from cbam_cli.training.loop import Loop
from cbam_cli.training.network import Network
from tests.helpers import BOTH, configured

RANDOM = np.random.default_rng(0)
PRECISIONS = ("bfloat16", "float32")


def stock_optimizer(train, steps, model):
    rate = train.learning_rate
    if train.schedule == "cosine":
        rate = keras.optimizers.schedules.CosineDecay(rate, steps)
    if train.optimizer == "adamw":
        optimizer = keras.optimizers.AdamW(rate, train.weight_decay)
        optimizer.exclude_from_weight_decay([each for each in model.trainable_weights if each.ndim == 1])
        return optimizer
    for weight in model.trainable_weights:
        if train.weight_decay and weight.ndim > 1:
            weight.regularizer = keras.regularizers.L2(train.weight_decay / 2)
    return (
        keras.optimizers.SGD(rate, momentum=0.9) if train.optimizer == "sgd" else keras.optimizers.Adam(rate)
    )


# Adam divides a gradient by its own size, so where one is zero but for rounding (a bias before batch norm,
# say), two right answers drift apart. Those cases use SGD.
SGD = "train.optimizer=sgd train.learning_rate=0.01"


@pytest.mark.parametrize(
    ("sets", "path"),
    [
        *[
            (f"attention.block={name} {SGD}", "batch last" if block.code.load().any_layout else "oneDNN")
            for name, block in BLOCKS.items()
        ],
        (f"{BOTH} attention.reduction=4", "batch last"),
        (f"{BOTH} attention.reduction=4", "as on a GPU"),
        (
            f"{BOTH} attention.merge=logits attention.spatial_kernel=7 attention.spatial_norm=true",
            "batch last",
        ),
        ("attention.spatial=true attention.spatial_conv=direct attention.order=parallel", "batch last"),
        (f"{BOTH} attention.spatial_norm=true {SGD}", "batch last"),
        (f"model.width=40 {SGD}", "batch last"),
        ("train.optimizer=adamw train.weight_decay=0.5 train.schedule=cosine", "batch last"),
        (f"{SGD} train.weight_decay=0.05 train.class_weight=balanced", "batch last"),
        (f"{BOTH} model.backbone=convnet model.width=4 model.depth=1 {SGD}", "oneDNN"),
        (f"attention.pooling=avg model.backbone=convnet model.width=4 model.depth=1 {SGD}", "oneDNN"),
    ],
)
def test_fifty_steps_match_stock_keras(sets, path, mnist):
    config, split = configured(f"{sets} train.epochs=1"), mnist.train.take(np.arange(49 * 32 + 7))
    split = replace(split, images=split.images[:, 2:25])  # not square
    shape = split.images.shape[1:]
    ours, stock = build_model(config, shape, 10), stock_model(config.document(), shape)
    stock.set_weights(ours.get_weights())

    network = Network(ours, is_small=config.model.backbone == "tiny", on_gpu=path == "as on a GPU")
    assert (network.layout is BATCH_LAST) == (path == "batch last")
    plan = plan_epoch(config.train, split, 10, seed=0, epoch=1)
    loop = Loop(network, config.train)
    loss, accuracy = loop.epoch(split, plan, lambda _: None)
    network.store(ours)

    ordered, counts = split.take(plan.order), np.bincount(split.labels)
    balanced = dict(enumerate(len(split) / (10 * counts))) if "balanced" in sets else None
    stock.compile(
        stock_optimizer(config.train, 50, stock), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    fitted = stock.fit(
        ordered.images / np.float32(255), ordered.labels, 32, shuffle=False, verbose=0, class_weight=balanced
    )
    for mine, theirs in zip(ours.get_weights(), stock.get_weights(), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-4)
    assert accuracy == pytest.approx(fitted.history["accuracy"][0], abs=1e-3)
    if not config.train.weight_decay:  # Keras would add the penalty
        assert loss == pytest.approx(fitted.history["loss"][0], rel=1e-4)
    found = np.exp(log_probabilities(Inference(network).logits(split.images[:70])))
    np.testing.assert_allclose(found, ours(split.images[:70] / np.float32(255)), atol=1e-5)


def fast_and_stock(operation, layer, x):
    """The value and gradients of `operation(layout, features)` in each layout, all as channels-last."""
    results = []
    for layout, there, back in [
        (BATCH_LAST, [3, 1, 2, 0], [3, 1, 2, 0]),
        (CHANNELS_LAST, [0, 1, 2, 3], [0, 1, 2, 3]),
    ]:

        def run(x, layout=layout, there=there, back=back):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = tf.transpose(operation(layout, tf.transpose(x, there)), back)
                total = tf.reduce_sum(y * np.random.default_rng(1).normal(size=y.shape))
            return [y, *tape.gradient(total, [x, *(layer.trainable_weights if layer else [])])]

        results.append(tf.function(run, jit_compile=layout is BATCH_LAST, autograph=False)(tf.constant(x)))
    return zip(*results, strict=True)


@pytest.mark.parametrize("pool", ["max", "mean"])
@pytest.mark.parametrize("axes", ["positions", "channels"])
@pytest.mark.parametrize("shape", [(3, 5, 7, 4), (3, 33, 2, 33)], ids=["in slices", "too long to slice"])
def test_pooling_matches_stock_with_ties(pool, axes, shape):
    x = RANDOM.integers(3, size=shape).astype("float32")  # nearly every maximum is tied

    def gated(layout, features):
        return layout.scale(features, getattr(layout, pool)(features, getattr(layout, axes)))

    for fast, stock in fast_and_stock(gated, None, x):
        np.testing.assert_allclose(fast, stock, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "make"),
    [
        ("dense", lambda: keras.layers.Dense(3, "relu", bias_initializer="ones")),
        ("conv", lambda: keras.layers.Conv2D(1, 1, padding="same", activation="sigmoid")),
        ("conv", lambda: keras.layers.Conv2D(1, 3, padding="same", bias_initializer="ones")),
        ("conv", lambda: keras.layers.Conv2D(1, 15, padding="same", use_bias=False)),  # wider than the map
    ],
)
@pytest.mark.parametrize("channels", [2, 4])  # a small kernel is shifted, and a large one banded
def test_products_and_convolutions_match_stock(method, make, channels):
    x, layer = RANDOM.normal(size=(3, 6, 7, channels)).astype("float32"), make()
    layer.build(x.shape)
    for fast, stock in fast_and_stock(
        lambda layout, features: getattr(layout, method)(layer, features), layer, x
    ):
        np.testing.assert_allclose(fast, stock, atol=2e-5)


def tiny_model(stem, channels, classes):
    images = keras.Input((9, 8, channels))
    features = keras.layers.Flatten(name="flatten")(keras.layers.Conv2D(**stem, activation="relu")(images))
    return keras.Model(images, keras.layers.Dense(classes, name="head")(features))


@pytest.mark.parametrize(
    ("stem", "channels", "classes"),
    [
        ({"filters": 5, "kernel_size": 3, "strides": 2, "bias_initializer": "ones"}, 3, 2),
        ({"filters": 33, "kernel_size": 5}, 2, 29),
    ],
    ids=["unrolled", "as products"],
)
def test_a_step_of_the_stem_and_head_matches_stock(stem, channels, classes):
    model = tiny_model(stem, channels, classes)
    split = Split(RANDOM.integers(256, size=(7, 9, 8, channels), dtype="uint8"), np.arange(7) % classes)
    with tf.GradientTape() as tape:
        logits = model(split.images / np.float32(255))
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(split.labels, logits))
    expected = [
        w - gradient for w, gradient in zip(model.weights, tape.gradient(loss, model.weights), strict=True)
    ]

    train, network = (
        configured("train.optimizer=sgd train.learning_rate=1").train,
        Network(model, is_small=True),
    )
    assert network.layout is BATCH_LAST
    Loop(network, train).epoch(split, plan_epoch(train, split, classes, 0, 1), lambda _: None)
    network.store(model)
    for found, wanted in zip(model.get_weights(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_checkpoint_keeps_the_heads_weights_and_momentum_in_format_1s_order():
    model = tiny_model({"filters": 4, "kernel_size": 3}, 1, 3)
    split = Split(RANDOM.integers(256, size=(7, 9, 8, 1), dtype="uint8"), np.arange(7) % 3)

    def stored():
        *stem, head, bias = model.get_weights()
        return np.concatenate([*stem, head.reshape(7, 6, 4, 3).transpose(2, 0, 1, 3), bias], axis=None)

    train, network, before = configured(SGD).train, Network(model, is_small=True), stored()
    loop = Loop(network, train)
    loop.epoch(split, plan_epoch(train, split, 3, 0, 1), lambda _: None)
    network.store(model)
    weights, *_, momentum = loop.state()
    np.testing.assert_array_equal(weights, stored())
    np.testing.assert_allclose(momentum, stored() - before, atol=1e-7)  # the one step that it took


def value_and_gradients(function, x, weights):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
        total = tf.reduce_sum(y * np.random.default_rng(1).normal(size=y.shape))
    return [y, *tape.gradient(total, [x, *weights])]


@pytest.mark.parametrize("side", winograd.SIDES)
@pytest.mark.parametrize("shape", [(1, 1, 1, 3), (3, 7, 6, 5), (2, 12, 12, 2), (6, 21, 25, 2)])
def test_winograds_convolution_has_the_stock_value_and_gradients(side, shape):
    x = tf.constant(RANDOM.normal(size=shape), "float32")
    kernel = tf.Variable(RANDOM.normal(size=(3, 3, shape[3], 4)).astype("float32"))
    ours = value_and_gradients(lambda x: winograd.convolve(x, kernel, side), x, [kernel])
    stock = value_and_gradients(lambda x: tf.nn.conv2d(x, kernel, 1, "SAME"), x, [kernel])
    for found, expected in zip(ours, stock, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("width", "channels", "size", "strides", "operations"),
    [
        (7, 128, (3, 3), (1, 1), {"MatMul"}),
        (7, 128, (3, 2), (2, 3), {"MatMul"}),
        (7, 128, (1, 1), (2, 2), {"MatMul"}),
        (6, 32, (3, 3), (2, 2), {"MatMul"}),
        (4, 5, (2, 3), (1, 2), {"Pad"}),  # columns in pairs
        (7, 16, (3, 3), (2, 2), {"Conv2DBackpropFilter"}),  # one would be left over
    ],
)
def test_a_convolutions_gradients_are_the_stock_ones(width, channels, size, strides, operations, padding):
    x = tf.constant(RANDOM.normal(size=(3, 8, width, channels)), "float32")
    kernel = tf.Variable(RANDOM.normal(size=(*size, channels, 5)).astype("float32"))

    def results(conv2d):
        return value_and_gradients(lambda x: conv2d(x, kernel.value(), strides, padding), x, [kernel])

    ours = tf.function(lambda: results(gradients.conv2d), autograph=False).get_concrete_function()
    for found, expected in zip(ours(), results(tf.nn.conv2d), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
    assert operations <= {each.type for each in ours.graph.get_operations()}


@pytest.mark.parametrize(("channels", "taken_as"), [(16, 32), (17, 17)])
def test_only_narrow_columns_are_paired(channels, taken_as, monkeypatch):
    monkeypatch.setattr(machine, "vector_floats", lambda: machine.AVX2_FLOATS)
    operations = checked_operations(keras.layers.Conv2D(4, 3, 2, padding="same"), (2, 4, 4, channels))
    [gradient] = [each for each in operations if each.type == "Conv2DBackpropInput"]
    assert gradient.outputs[0].shape[3] == taken_as


@pytest.mark.parametrize(
    ("make", "operation"),
    [
        (lambda: keras.layers.Conv2D(128, 3, padding="same", use_bias=False), "BatchMatMulV2"),
        (lambda: keras.layers.Conv2D(8, 3, 2, padding="same", use_bias=False), "SplitV"),
        (lambda: keras.layers.Conv2D(8, (1, 2), use_bias=False), "SplitV"),
        (lambda: keras.Sequential([keras.layers.Dense(4), keras.layers.Conv2D(8, 1, 2)]), "StridedSlice"),
        (lambda: keras.layers.Conv2D(2, (19, 8), (1, 3), padding="same"), "Pad"),
        (lambda: keras.layers.Conv2D(2, (2, 9), (3, 8), padding="same"), "Pad"),
        (lambda: keras.layers.DepthwiseConv2D(3, 2, use_bias=False), "SplitV"),
        (
            lambda: keras.layers.Conv2D(128, 3, padding="same", activation="relu", bias_initializer="ones"),
            "BatchMatMulV2",
        ),
    ],
)
def test_each_way_to_convolve_matches_stock(make, operation):
    assert operation in {each.type for each in checked_operations(make(), (33, 8, 7, 128))}


@pytest.mark.parametrize("count", [1, 3])
def test_onednn_never_gets_a_lone_image(count):
    operations = checked_operations(keras.layers.Conv2D(4, 3, 2), (count, 48, 48, 16))
    assert min(each.inputs[0].shape[0] for each in operations if each.type == "Conv2D") > 1


def checked_operations(layer, shape):
    """Those of a training step, once its value and gradients have matched the stock layer's."""
    inputs, x = keras.Input(shape[1:]), tf.constant(RANDOM.normal(size=shape), "float32")
    model = keras.Model(inputs, layer(inputs))

    @tf.function(autograph=False)
    def fast(x):
        with fast_convolutions(model, Plan(on_cpu=True, training=True)):
            return value_and_gradients(model, x, model.weights)

    for found, expected in zip(fast(x), value_and_gradients(model, x, model.weights), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
    return fast.get_concrete_function(x).graph.get_operations()


def test_bfloat16_rounds_the_convolutions_and_nothing_else():
    inputs, x = keras.Input((8, 7, 4)), tf.constant(RANDOM.normal(size=(2, 8, 7, 4)), "float32")
    model = keras.Model(inputs, keras.layers.Conv2D(4, 3, use_bias=False)(inputs))
    with fast_convolutions(model, Plan(on_cpu=True, training=True, precision="bfloat16")):
        rounded = value_and_gradients(lambda x: tf.cast(model(x), "float32"), x, model.weights)
    for found, expected in zip(rounded, value_and_gradients(model, x, model.weights), strict=True):
        assert found.dtype == tf.float32
        assert 1e-4 < np.abs(found - expected).max() / np.abs(expected).max() < 0.05


@pytest.mark.parametrize("on_gpu", [False, True])
def test_bfloat16_maps_stay_rounded_between_convolutions(on_gpu, mnist):
    model = build_model(configured(f"{BOTH} model.backbone=resnet model.width=8"), (28, 28, 1), 10)
    network, pixels = Network(model, on_gpu=on_gpu), tf.constant(mnist.train.images[:16])

    def step(precision):
        weights = network.weights()
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logits, _ = network.forward(weights, pixels, True, precision)
            loss = tf.reduce_mean(tf.square(logits))
        return logits, network.joined(tape.gradient(loss, weights))

    steps = [tf.function(step, autograph=False).get_concrete_function(each) for each in PRECISIONS]
    for rounded, exact in zip(*(each() for each in steps), strict=True):
        assert rounded.dtype == tf.float32
        assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.2
    for traced, precision in zip(steps, PRECISIONS, strict=True):
        norms = [each for each in traced.graph.get_operations() if each.type == "FusedBatchNormV3"]
        assert {each.inputs[0].dtype.name for each in norms} == (set() if on_gpu else {precision})


def test_the_next_item_is_made_meanwhile_and_its_error_reaches_the_caller():
    has_begun = threading.Event()

    def items():
        yield 0
        has_begun.set()
        raise OSError("the disk is gone")

    stream = one_ahead(items())
    assert next(stream) == 0
    assert has_begun.wait(60)
    with pytest.raises(OSError, match="the disk is gone"):
        next(stream)


def test_a_caller_that_stops_early_leaves_the_later_items_unmade():
    items = iter(range(9))
    stream = one_ahead(items)
    assert [next(stream), next(stream)] == [0, 1]
    stream.close()
    assert next(items) == 3


def test_these_tests_run_under_the_shipped_flags():
    assert os.environ["XLA_FLAGS"].split() == list(flags.XLA_FLAGS)


class Doubled(ECA):
    def call(self, features):
        return 2 * super().call(features)


class Dilated(SpatialAttention):
    any_layout = True

    def build(self, shape):
        self.conv = self.part(
            keras.layers.Conv2D, "conv", (None, None, None, 2), 1, 3, padding="same", dilation_rate=2
        )


@pytest.mark.parametrize(
    ("stem", "block", "is_fast"),
    [
        ({}, ECA, True),
        ({}, Doubled, False),
        ({}, Dilated, False),
        ({}, keras.layers.LayerNormalization, False),
        ({"padding": "same"}, ECA, False),
        ({"strides": (1, 2)}, ECA, False),
        ({"activation": "sigmoid"}, ECA, False),
        ({"use_bias": False}, ECA, False),
    ],
)
def test_what_the_fast_path_cannot_do_takes_the_ordinary_one(stem, block, is_fast):
    images, conv = keras.Input((9, 8, 1)), keras.layers.Conv2D(4, 3, **{"activation": "relu"} | stem)
    features = keras.layers.Flatten(name="flatten")(block()(conv(images)))
    model = keras.Model(images, keras.layers.Dense(3, name="head")(features))
    network, pixels = Network(model, is_small=True), RANDOM.integers(256, size=(5, 9, 8, 1), dtype="uint8")
    assert (network.layout is BATCH_LAST) == is_fast
    np.testing.assert_allclose(Inference(network).logits(pixels), model(pixels / np.float32(255)), atol=1e-5)


@pytest.mark.parametrize(("given", "setting"), [({}, "1"), ({"TF_ENABLE_ONEDNN_OPTS": "0"}, "0")])
def test_onednn_is_on_unless_the_user_has_turned_it_off(monkeypatch, given, setting):
    monkeypatch.setattr(flags.os, "environ", dict(given))
    monkeypatch.setattr(flags.platform, "machine", lambda: "x86_64")
    flags.set_flags()
    assert os.environ["TF_ENABLE_ONEDNN_OPTS"] == setting
