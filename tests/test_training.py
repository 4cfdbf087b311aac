"""The fast path against stock Keras, and the pieces of a run, within this process."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.peers.stock_model import stock_model
from cbam_cli.config.checking import checked
from cbam_cli.config.loading import load_config
from cbam_cli.config.overrides import flattened
from cbam_cli.data.dataset import Split
from cbam_cli.layers.layout import CHANNELS_LAST
from cbam_cli.training import gates, measures, scores
from cbam_cli.training.batch_last import BATCH_LAST
from cbam_cli.training.epoch_plan import augmented, plan_epoch
from cbam_cli.training.inference import Inference
from cbam_cli.training.loop import Loop
from cbam_cli.training.model import build_model
from cbam_cli.training.network import Network
from tests.strategies import DOCUMENTS

RANDOM = np.random.default_rng(0)
BOTH = "attention.pooling=combination attention.spatial=true"


def configured(sets):
    return load_config(None, sets.split())


def built(sets, shape=(28, 28, 1)):
    return build_model(configured(sets), shape, 10)


@pytest.mark.parametrize(
    ("sets", "parameters"),
    [
        ("attention.pooling=none", 27_210),
        ("", 27_259),
        (BOTH, 27_278),
        ("attention.pooling=none attention.spatial=true", 27_229),
        (f"{BOTH} attention.spatial_conv=direct", 27_404),
    ],
)
def test_parameter_counts(sets, parameters):
    assert built(sets).count_params() == parameters


def test_multiply_adds():
    plain = 13 * 13 * 16 * 9 + 2704 * 10
    assert measures.multiply_adds(built("attention.pooling=none")) == plain
    assert measures.multiply_adds(built(BOTH)) == plain + 2 * (16 + 16) + 13 * 13 * 18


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
        (f"{BOTH} attention.reduction=4", "batch last"),
        (f"{BOTH} attention.reduction=4", "as on a GPU"),
        (
            f"{BOTH} attention.merge=logits attention.spatial_kernel=7 attention.spatial_norm=true",
            "batch last",
        ),
        ("attention.spatial=true attention.spatial_conv=direct attention.order=parallel", "batch last"),
        (
            "attention.block=eca train.optimizer=adamw train.weight_decay=0.5 train.schedule=cosine",
            "batch last",
        ),
        (f"attention.block=simam {SGD} train.weight_decay=0.05", "batch last"),
        (f"attention.block=coordinate {SGD} train.class_weight=balanced", "batch last"),
        (f"attention.pooling=avg model.backbone=convnet model.width=4 model.depth=1 {SGD}", "oneDNN"),
    ],
)
def test_fifty_steps_match_stock_keras(sets, path, mnist):
    config, split = configured(f"{sets} train.epochs=1"), mnist.train.take(np.arange(49 * 32 + 7))
    split = replace(split, images=split.images[:, 2:25])  # not square
    shape = split.images.shape[1:]
    ours, stock = build_model(config, shape, 10), stock_model(config.document(), shape)
    stock.set_weights(ours.get_weights())

    network = Network(ours, use_batch_last=path == "batch last", on_gpu=path == "as on a GPU")
    plan = plan_epoch(config.train, split, 10, seed=0, epoch=1)
    loop = Loop(network, config.train)
    loss, accuracy = loop.epoch(loop.resident(split), plan, lambda _: None)
    network.store(ours)

    ordered, counts = split.take(plan.order.numpy()), np.bincount(split.labels)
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
    found = np.exp(scores.log_probabilities(Inference(network).logits(split.images[:70])))
    np.testing.assert_allclose(found, ours(split.images[:70] / np.float32(255)), atol=1e-5)


@pytest.mark.parametrize("backbone", ["convnet", "resnet"])
def test_deep_backbones_are_the_stock_networks(backbone):
    config = configured(f"{BOTH} model.backbone={backbone} model.width=4 model.stem_stride=2")
    ours, stock = build_model(config, (20, 18, 3), 10), stock_model(config.document(), (20, 18, 3))
    assert ours.count_params() == stock.count_params()
    for weight in (*ours.trainable_weights, *stock.trainable_weights):  # equal shapes get equal values
        weight.assign(np.random.default_rng(0).normal(0, 0.3, weight.shape))
    x = RANDOM.random((4, 20, 18, 3), "float32")
    np.testing.assert_allclose(ours(x, training=True), stock(x, training=True), atol=1e-5)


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
def test_pooling_matches_stock_with_ties(pool, axes):
    x = RANDOM.integers(3, size=(3, 5, 7, 4)).astype("float32")  # nearly every maximum is tied

    def gated(layout, features):
        return layout.scale(features, getattr(layout, pool)(features, getattr(layout, axes)))

    for fast, stock in fast_and_stock(gated, None, x):
        np.testing.assert_allclose(fast, stock, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "make"),
    [
        ("dense", lambda: keras.layers.Dense(3, "relu", bias_initializer="ones")),
        ("conv", lambda: keras.layers.Conv2D(5, 3, 2, activation="relu", bias_initializer="ones")),
        ("conv", lambda: keras.layers.Conv2D(1, 3, padding="same", bias_initializer="ones")),
        ("conv", lambda: keras.layers.Conv2D(1, 15, padding="same", use_bias=False)),  # wider than the map
    ],
)
def test_products_and_convolutions_match_stock(method, make):
    x, layer = RANDOM.normal(size=(3, 6, 7, 4)).astype("float32"), make()
    layer.build(x.shape)
    for fast, stock in fast_and_stock(
        lambda layout, features: getattr(layout, method)(layer, features), layer, x
    ):
        np.testing.assert_allclose(fast, stock, atol=2e-5)


@pytest.mark.parametrize("backbone", ["tiny", "resnet"])
def test_variants_with_one_seed_start_alike(backbone):
    plain, attended, other = (
        built(f"model.backbone={backbone} {sets}") for sets in ("attention.pooling=none", BOTH, "seed=1")
    )
    kernels = [layer for layer in plain.layers if hasattr(layer, "kernel")]
    assert len(kernels) >= 2
    for layer in kernels:
        np.testing.assert_array_equal(layer.kernel, attended.get_layer(layer.name).kernel)
        assert not np.array_equal(layer.kernel, other.get_layer(layer.name).kernel)


def test_stages_place_the_blocks():
    model = built("model.backbone=resnet model.depth=14 attention.stages=[1,3]")
    blocks = [layer.name for layer in model.layers if "attention" in layer.name]
    assert blocks == ["stage1_attention1", "stage1_attention2", "stage3_attention1", "stage3_attention2"]


def test_each_epoch_is_a_new_shuffle_and_augmenting_leaves_it_alone(mnist):
    def plan(sets, epoch):
        return plan_epoch(configured(sets).train, mnist.test, 10, 0, epoch)

    first, second, moved = plan("", 1), plan("", 2), plan("train.augment=shift,flip", 1)
    assert sorted(first.order.numpy()) == list(range(10_000))
    assert not np.array_equal(first.order, second.order)
    np.testing.assert_array_equal(first.order, moved.order)
    assert set(moved.shifts.numpy().ravel()) == {-2, -1, 0, 1, 2}
    assert 0.45 < moved.flips.numpy().mean() < 0.55


def test_augmentation_shifts_and_mirrors():
    image = np.arange(1, 7, dtype=np.uint8).reshape(2, 3, 1)
    shifts, flips = np.array([[1, 0], [0, -1], [0, 0]]), np.array([False, False, True])
    found = augmented(tf.constant([image] * 3, "uint8"), shifts, flips).numpy()[..., 0]
    assert found.tolist() == [[[0, 0, 0], [1, 2, 3]], [[2, 3, 0], [5, 6, 0]], [[3, 2, 1], [6, 5, 4]]]


def test_scores():
    labels, guesses = np.array([0, 0, 0, 1]), np.array([0, 0, 2, 1])
    found = scores.scores(np.log(np.where(np.eye(3)[guesses], 0.8, 0.1)), labels)
    loss = -(3 * np.log(0.8) + np.log(0.1)) / 4
    assert found == pytest.approx(
        {"accuracy": 0.75, "balanced_accuracy": 5 / 6, "macro_f1": 1.8 / 3, "loss": loss}
    )


@pytest.mark.parametrize(("bias", "inactive"), [(-100, ["channel"]), (1, [])])
def test_a_dead_hidden_unit_makes_an_inactive_gate(bias, inactive, mnist):
    model = built(BOTH)
    model.get_layer("stage1_attention1").by_channel.reduce.bias.assign([bias])
    split = Split(mnist.test.images[:100], mnist.test.labels[:100])
    _, statistics = gates.watched(Inference(Network(model)), split.images)
    assert list(statistics) == ["channel", "spatial"]
    assert [name for name, each in statistics.items() if each.inactive] == inactive


def test_gate_statistics_and_knock_out_match_the_layers_own_gates(mnist):
    model, images = built("attention.pooling=none attention.spatial=true"), mnist.test.images[:150]
    features = model.get_layer("stem")(images / np.float32(255))
    gate = model.get_layer("stage1_attention1").gates(features)["spatial"].numpy()
    [statistics] = gates.watched(Inference(Network(model)), images)[1].values()
    np.testing.assert_allclose(statistics.mean, gate.mean(0), atol=1e-6)
    assert statistics.spread == pytest.approx(gate.std(0).mean(), rel=1e-3)
    expected = model.get_layer("head")(np.reshape(features * gate.mean(0), (150, -1)))
    found = Inference(Network(model), {"spatial": statistics.mean[None]}).logits(images)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_gate_of_known_shape_lands_on_the_right_pixels():
    from cbam_cli.analysis.gate_sheet import gate_by_pixel

    model = built("attention.pooling=none attention.spatial=true", (20, 28, 1))
    centre_only = np.zeros((3, 3, 1, 1))
    centre_only[1, 1] = 1
    model.get_layer("stem").kernel.assign(np.tile(centre_only, 16))
    model.get_layer("stage1_attention1").by_position.conv.set_weights(
        [np.tile(20 * centre_only, (1, 1, 2, 1)), np.array([-20])]
    )
    image = np.zeros((1, 20, 28, 1), np.uint8)
    image[0, 7, 19] = 255
    [gate] = gates.gate_maps(Inference(Network(model)), image)
    assert np.argwhere(gate_by_pixel(gate, 0, (20, 28)) > 0.5).tolist() == [
        [6, 18],
        [6, 19],
        [7, 18],
        [7, 19],
    ]


@pytest.mark.parametrize("shape", [(28, 28, 1), (31, 40, 1)])
def test_grids_are_the_centres_of_receptive_fields(shape):
    model = built(
        "model.backbone=convnet model.width=1 model.depth=2 model.stem_stride=2 attention.pooling=none", shape
    )
    for layer in model.layers:
        if hasattr(layer, "kernel"):
            layer.kernel.assign(np.ones(layer.kernel.shape))
    name, x = "stage2_unit1_conv", tf.ones((1, *shape))
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = keras.Model(model.input, model.get_layer(name).output)(x)[0, 3, 4, 0]
    top, left, down, across = measures.grids(model)[name]
    assert np.argwhere(tape.gradient(value, x)[0, ..., 0]).mean(axis=0).tolist() == [
        top + 3 * down,
        left + 4 * across,
    ]


@settings(max_examples=25)
@given(document=DOCUMENTS, height=st.integers(3, 12), channels=st.sampled_from([1, 3]))
def test_any_valid_config_builds_a_classifier(document, height, channels):
    model = build_model(checked(flattened(document)), (height, 9, channels), 4)
    probabilities = model(RANDOM.random((2, height, 9, channels), "float32")).numpy()
    assert probabilities.shape == (2, 4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
