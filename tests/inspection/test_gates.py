import keras
import numpy as np
import pytest
import tensorflow as tf

from cbam_cli.inspection import gates
from cbam_cli.inspection.gate_reader import GateReader
from cbam_cli.inspection.receptive_fields import grid_of
from cbam_cli.training.network import Network
from tests.helpers import BOTH
from tests.models.built import built


@pytest.mark.parametrize(("bias", "inactive"), [(-100, ["channel"]), (1, [])])
def test_a_dead_hidden_unit_makes_an_inactive_gate(bias, inactive, mnist):
    model = built(BOTH)
    model.get_layer("stage1_attention1").by_channel.reduce.bias.assign([bias])
    reader, split = GateReader(Network(model)), mnist.test.take(np.arange(100))
    statistics = gates.watched(reader, split, 10).statistics
    assert gates.inactive_gates(reader, split.images) == inactive
    threes = model.get_layer("stem")(split.images[split.labels == 3] / np.float32(255))
    expected = model.get_layer("stage1_attention1").gates(threes)["channel"].numpy().mean(axis=(0, 1, 2))
    np.testing.assert_allclose(statistics["channel"].by_class[3], expected, atol=1e-5)
    assert list(statistics) == ["channel", "spatial"]
    assert [name for name, each in statistics.items() if each.inactive] == inactive


def test_gate_statistics_and_knock_out_match_the_layers_own_gates(mnist):
    model, images = built("attention.pooling=none attention.spatial=true"), mnist.test.images[:150]
    features = model.get_layer("stem")(images / np.float32(255))
    gate = model.get_layer("stage1_attention1").gates(features)["spatial"].numpy()
    [statistics] = gates.watched(
        GateReader(Network(model)), mnist.test.take(np.arange(150)), 10
    ).statistics.values()
    np.testing.assert_allclose(statistics.mean, gate.mean(0), atol=1e-6)
    assert statistics.spread == pytest.approx(gate.std(0).mean(), rel=1e-3)
    expected = model.get_layer("head")(np.reshape(features * gate.mean(0), (150, -1)))
    found = GateReader(Network(model), {"spatial": statistics.mean[None]}).logits(images)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_gate_of_known_shape_lands_on_the_right_pixels():
    from cbam_cli.report.gate_sheet import gate_by_pixel

    model = built("attention.pooling=none attention.spatial=true", (20, 28, 1))
    centre_only = np.zeros((3, 3, 1, 1))
    centre_only[1, 1] = 1
    model.get_layer("stem").kernel.assign(np.tile(centre_only, 16))
    model.get_layer("stage1_attention1").by_position.conv.set_weights(
        [np.tile(20 * centre_only, (1, 1, 2, 1)), np.array([-20])]
    )
    image = np.zeros((1, 20, 28, 1), np.uint8)
    image[0, 7, 19] = 255
    [gate] = gates.gate_maps(GateReader(Network(model)), image, model)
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
    top, left, down, across = grid_of(model, model.get_layer(name).output)
    assert np.argwhere(tape.gradient(value, x)[0, ..., 0]).mean(axis=0).tolist() == [
        top + 3 * down,
        left + 4 * across,
    ]


@pytest.mark.parametrize("block", ["bam", "triplet", "global-context", "gather-excite"])
def test_each_gate_of_a_block_can_be_drawn_and_knocked_out(block, mnist):
    model, split = (
        built(
            f"attention={block} attention.reduction=4"
            if block in ("bam", "global-context")
            else f"attention={block}"
        ),
        mnist.test.take(np.arange(20)),
    )
    layer, random = model.get_layer("stage1_attention1"), np.random.default_rng(0)
    for weight in layer.trainable_weights:
        weight.assign(random.normal(size=weight.shape))
    reader = GateReader(Network(model))
    statistics, plain = gates.watched(reader, split, 10).statistics, reader.logits(split.images)
    assert list(statistics) == list(layer.gates(np.zeros((1, 13, 13, 16), "float32")))
    assert [each.name for each in gates.gate_maps(reader, split.images, reader.network.model)] == list(
        statistics
    )
    for name, each in statistics.items():
        assert (
            np.abs(GateReader(Network(model), {name: each.mean[None]}).logits(split.images) - plain).max()
            > 1e-4
        )
