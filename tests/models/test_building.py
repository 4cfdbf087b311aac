import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.peers.stock_model import stock_model
from cbam_cli.config.checking import checked
from cbam_cli.config.overrides import flattened
from cbam_cli.models.building import build_model
from tests.helpers import BOTH, configured
from tests.models.built import built
from tests.strategies import DOCUMENTS

RANDOM = np.random.default_rng(0)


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


@pytest.mark.parametrize("backbone", ["convnet", "resnet"])
def test_deep_backbones_are_the_stock_networks(backbone):
    config = configured(f"{BOTH} model.backbone={backbone} model.width=4 model.stem_stride=2")
    ours, stock = build_model(config, (20, 18, 3), 10), stock_model(config.document(), (20, 18, 3))
    assert ours.count_params() == stock.count_params()
    for weight in (*ours.trainable_weights, *stock.trainable_weights):  # equal shapes get equal values
        weight.assign(np.random.default_rng(0).normal(0, 0.3, weight.shape))
    x = RANDOM.random((4, 20, 18, 3), "float32")
    np.testing.assert_allclose(ours(x, training=True), stock(x, training=True), atol=1e-5)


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


@settings(max_examples=25)
@given(document=DOCUMENTS, height=st.integers(3, 12), channels=st.sampled_from([1, 3]))
def test_any_valid_config_builds_a_classifier(document, height, channels):
    model = build_model(checked(flattened(document)), (height, 9, channels), 4)
    probabilities = model(RANDOM.random((2, height, 9, channels), "float32")).numpy()
    assert probabilities.shape == (2, 4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
