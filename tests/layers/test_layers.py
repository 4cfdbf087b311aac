import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.signal import correlate
from scipy.special import expit

from cbam_cli.layers import (
    BAM,
    CBAM,
    ECA,
    ChannelAttention,
    CoordinateAttention,
    GatherExcite,
    GlobalContext,
    Neutral,
    SimAM,
    SpatialAttention,
    TripletAttention,
)
from tests.helpers import ROOT

MLP = ["reduce_kernel", "reduce_bias", "expand_kernel", "expand_bias"]
NORM = ["norm_gamma", "norm_beta", "norm_mean", "norm_variance"]
PAPER = {"pooling": "combination", "merge": "logits", "reduction": 4}
SEVEN = {"spatial_kernel": 7, "spatial_norm": True}
SIDES = ["height_kernel", "height_bias", "width_kernel", "width_bias"]
VECTORS = {
    "channel-avg": (ChannelAttention, {"pooling": "avg", "reduction": 4}, MLP),
    "channel-max": (ChannelAttention, {"pooling": "max", "reduction": 4}, MLP),
    "channel-logits": (ChannelAttention, PAPER, MLP),
    "spatial-7-norm": (SpatialAttention, SEVEN, ["spatial_kernel", *NORM]),
    "cbam": (CBAM, PAPER | SEVEN | {"spatial": True}, [*MLP, "spatial_kernel", *NORM]),
    "eca": (ECA, {}, ["kernel"]),
    "simam": (SimAM, {}, []),
    "coordinate": (CoordinateAttention, {}, [*MLP[:2], *NORM, *SIDES]),
    "bam": (BAM, {"reduction": 4}, None),  # these store their weights in the layer's order
    "triplet": (TripletAttention, {}, None),
    "global-context": (GlobalContext, {"reduction": 4}, None),
    "gather-excite": (GatherExcite, {}, None),
    "gather-excite-global": (GatherExcite, {"extent": "global", "mlp": True}, None),
}
EVERY_KIND = [
    *[(kind, arguments) for kind, arguments, _ in VECTORS.values() if "extent" not in arguments],
    (BAM, {"combine": "sum"}),
    (GatherExcite, {"extent": 2, "mlp": True}),
    (CBAM, {"pooling": "none"}),
    (CBAM, {"pooling": "combination", "spatial": True, "spatial_conv": "direct", "order": "parallel"}),
]
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("name", VECTORS)
def test_output_and_gradient_match_the_authors_modules(name):
    kind, arguments, names = VECTORS[name]
    stored, layer = np.load(ROOT / f"tests/vectors/{name}.npz"), kind(**arguments)
    layer.build(stored["x"].shape)
    names = names or [f"w{index}" for index in range(len(layer.weights))]
    layer.set_weights(
        [stored[key].reshape(each.shape) for key, each in zip(names, layer.weights, strict=True)]
    )
    x = tf.constant(stored["x"])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x)
    np.testing.assert_allclose(y, stored["y"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(
        tape.gradient(y, x, tf.constant(stored["dy"])), stored["dx"], atol=1e-5, rtol=0
    )


@pytest.mark.parametrize(
    ("conv", "order"),
    list(itertools.product(["pooled", "direct"], ["channel-first", "spatial-first", "parallel"])),
)
def test_summed_gates_spatial_forms_and_orders_match_numpy(conv, order):
    x = RANDOM.normal(size=(2, 5, 7, 8)).astype("float32")
    layer = CBAM("combination", True, reduction=2, spatial_conv=conv, order=order)
    layer.build(x.shape)
    layer.set_weights([RANDOM.normal(size=each.shape) / 3 for each in layer.weights])
    w1, b1, w2, b2, kernel, bias = layer.get_weights()

    def g(f):
        return sum(expit(np.maximum(p @ w1 + b1, 0) @ w2 + b2) for p in (f.max((1, 2)), f.mean((1, 2))))[
            :, None, None
        ]

    def s(f):
        maps = f if conv == "direct" else np.stack([f.max(-1), f.mean(-1)], -1)
        padded = np.pad(maps, [(0, 0), (1, 1), (1, 1), (0, 0)])
        return expit(correlate(padded, kernel[None, ..., 0], "valid") + bias)

    channel = g(x * s(x) if order == "spatial-first" else x)
    spatial = s(x * g(x) if order == "channel-first" else x)
    np.testing.assert_allclose(layer(x), x * channel * spatial, atol=1e-5)
    np.testing.assert_allclose(layer.gates(x)["channel"], channel, atol=1e-5)
    np.testing.assert_allclose(layer.gates(x)["spatial"], spatial, atol=1e-5)


@pytest.mark.parametrize(
    ("channels", "reduction", "hidden"), [(16, 16, 1), (16, 4, 4), (3, 16, 1), (100, 8, 12)]
)
def test_reduction_sets_the_hidden_width(channels, reduction, hidden):
    layer = ChannelAttention(reduction=reduction)
    layer.build((None, 4, 4, channels))
    assert layer.reduce.kernel.shape == (channels, hidden)


@pytest.mark.parametrize(("kind", "arguments"), EVERY_KIND)
@pytest.mark.parametrize("dtype", ["float32", "mixed_float16"])
def test_works_at_unknown_sizes_and_survives_saving(kind, arguments, dtype, tmp_path):
    images = keras.Input((None, None, 5))
    model = keras.Model(images, kind(**arguments, dtype=dtype)(images))
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    traced = tf.function(loaded, input_signature=[tf.TensorSpec([None, None, None, 5])])
    assert loaded.layers[1].get_config() == model.layers[1].get_config()
    for shape in [(2, 3, 9, 5), (1, 1, 1, 5), (1, 260, 260, 5)]:  # more positions than float16 can count
        x = RANDOM.normal(size=shape).astype("float32")
        y = model(300 * x).numpy()  # large enough to overflow a float16 square
        assert (y.shape, y.dtype, np.isfinite(y).all()) == (shape, dtype.removeprefix("mixed_"), True)
        np.testing.assert_array_equal(loaded(300 * x), y)
        np.testing.assert_allclose(traced(x), model(x), rtol=2e-2, atol=1e-2)


@pytest.mark.parametrize(("kind", "arguments"), [each for each in EVERY_KIND if each[0] is not SimAM])
def test_a_neutral_block_passes_its_input_on_and_has_a_gradient(kind, arguments):
    layer, x = kind(**arguments, start="neutral"), tf.constant(RANDOM.normal(size=(4, 9, 7, 64)), "float32")
    np.testing.assert_allclose(layer(x), x, atol=1e-6)
    with tf.GradientTape() as tape:
        y = layer(x, training=True)
    np.testing.assert_allclose(y, x, atol=1e-6)
    if layer.weights:
        gradients = tape.gradient(y, layer.trainable_weights, x)
        assert max(np.abs(each).max() for each in gradients) > 1e-3


def test_any_layer_can_be_made_neutral():
    layer, x = Neutral(keras.layers.Dense(3)), RANDOM.normal(size=(2, 4, 5, 3)).astype("float32")
    np.testing.assert_array_equal(layer(x), x)
    layer.share.assign(1)
    np.testing.assert_allclose(layer(x), layer.layer(x), atol=1e-6)


def test_ignores_the_global_image_format():
    keras.config.set_image_data_format("channels_first")
    try:
        assert CBAM(spatial=True)(np.ones((1, 4, 6, 3), "float32")).shape == (1, 4, 6, 3)
    finally:
        keras.config.set_image_data_format("channels_last")


@pytest.mark.parametrize(
    ("kind", "argument", "value"),
    [
        (CBAM, "pooling", "median"),
        (CBAM, "order", "last"),
        (ChannelAttention, "reduction", 0),
        (ChannelAttention, "merge", "sum"),
        (SpatialAttention, "spatial_kernel", 4),
        (SpatialAttention, "spatial_conv", "x"),
        (ECA, "kernel_size", 2),
        (SimAM, "epsilon", 0),
        (BAM, "combine", "max"),
        (GatherExcite, "extent", 3),
        (TripletAttention, "start", "late"),
    ],
)
def test_bad_arguments_are_named(kind, argument, value):
    with pytest.raises(ValueError, match=f"{argument} must be"):
        kind(**{argument: value})
