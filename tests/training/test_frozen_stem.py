"""A frozen stem's kept features against the whole network, and the cache that holds them."""

import keras
import numpy as np
import pytest
import safetensors.numpy

from cbam_cli.data.dataset import Dataset, Split
from cbam_cli.data.weights import Weights
from cbam_cli.events import ignore
from cbam_cli.inspection.examination import examine
from cbam_cli.models.building import build_model
from cbam_cli.system import cache
from cbam_cli.training import session as sessions
from cbam_cli.training.devices import Device
from cbam_cli.training.fast.frozen_stem import Features, last_frozen
from cbam_cli.training.latest import Latest
from tests.helpers import configured
from tests.models.timm_weights import made_up_weights

IMAGES = np.random.default_rng(0).integers(256, size=(24, 40, 36, 1), dtype="uint8")
FROZEN = "model.backbone=resnet18 model.freeze=all attention.place=stage attention.stages=4"
RECIPE = "train.optimizer=sgd train.batch_size=8 train.augment=flip,flip-vertical attention.start=usual"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)


def trained(sets, weights):
    dataset = Dataset(["a", "b"], Split(IMAGES, np.arange(24) % 2), {}, digest="noise")
    rows = {"train": np.arange(2, 18), "test": np.arange(18, 24)}
    with sessions.Session(configured(sets), dataset, rows, Device("cpu", "", 1), weights) as session:
        session.train_epoch(1, lambda _: None)
        return session.splits["test"].images.shape[1:], session.logits("test", 1)


@pytest.mark.parametrize(("block", "shape"), [("se", (1, 1, 512)), ("cbam", (2, 2, 512))])
def test_kept_features_train_as_the_whole_network_does(monkeypatch, block, shape):
    weights = Weights("w", "made up", safetensors.numpy.save(made_up_weights("resnet18")))
    sets = f"{FROZEN} {RECIPE} attention={block}"
    inputs, logits = trained(sets, weights)
    assert inputs == shape
    np.testing.assert_array_equal(trained(sets, weights)[1], logits)  # as a second fold would start
    monkeypatch.setattr(sessions.Stem, "of", lambda _: None)
    monkeypatch.setattr(sessions, "_programs", {})
    monkeypatch.setattr(sessions, "_starts", Latest())
    inputs, expected = trained(sets, weights)
    assert inputs == (40, 36, 1)
    np.testing.assert_allclose(logits, expected, atol=1e-3 * np.abs(expected).max())


def test_show_finds_the_same_from_kept_features(tmp_path, monkeypatch):
    weights = Weights("w", "made up", safetensors.numpy.save(made_up_weights("resnet18")))
    config = configured(f"{FROZEN} attention=cbam attention.start=usual")
    model = build_model(config, IMAGES.shape[1:], 2, weights)
    dataset = Dataset(["a", "b"], Split(IMAGES, np.arange(24) % 2), {}, digest="shown")
    rows = {"train": np.arange(1, 24, 2), "test": np.arange(4, 22, 3)}

    def examined():
        return examine(model, config, dataset, rows, Device("cpu", "", 1), ignore)

    with monkeypatch.context() as patch:
        patch.setattr(sessions.Stem, "of", lambda _: None)
        whole = examined()
    assert not [*tmp_path.rglob("*.npy")]
    kept = examined()
    assert [*tmp_path.rglob("*.npy")]
    np.testing.assert_array_equal(kept.answers, whole.answers)
    np.testing.assert_array_equal(kept.samples.images, whole.samples.images)
    assert len(kept.gates) == 2
    for ours, theirs in zip(kept.gates, whole.gates, strict=True):
        assert (ours.name, ours.knocked_out_accuracy) == (theirs.name, theirs.knocked_out_accuracy)
        assert (ours.mean, ours.spread) == pytest.approx((theirs.mean, theirs.spread), abs=1e-4)
    for ours, theirs in zip(kept.samples.maps, whole.samples.maps, strict=True):
        np.testing.assert_allclose(ours.values, theirs.values, atol=1e-3)


def test_features_are_the_same_when_kept_damaged_or_without_room(tmp_path, monkeypatch):
    inputs = keras.Input(IMAGES.shape[1:])
    stem = keras.Model(inputs, keras.layers.Conv2D(3, 3, 2)(inputs))
    rows, flips = np.array([20, 3, 7]), np.array([[0, 1], [0, 0], [0, 1]], bool)

    def read(key="first"):
        features = Features(stem, IMAGES, np.arange(1, 24), [1], True, [key])
        return features.subset(rows, rows % 2, flips=flips).images[np.arange(len(rows))]

    first = read()
    flipped = np.where(flips[:, 1, None, None, None], IMAGES[rows, :, ::-1], IMAGES[rows])
    np.testing.assert_allclose(first, stem(flipped / np.float32(255)), atol=1e-5)
    for path in tmp_path.rglob("*.npy"):
        path.write_bytes(path.read_bytes()[:-1])
    np.testing.assert_array_equal(read(), first)
    with monkeypatch.context() as patch:
        patch.setenv("CBAM_CACHE_GB", "0")
        np.testing.assert_array_equal(read("no room"), first)

    stem.set_weights([2 * each for each in stem.get_weights()])
    np.testing.assert_array_equal(read(), first)  # so they were read, and not computed
    np.testing.assert_allclose(read("other weights"), 2 * first, atol=1e-5)


def test_a_plug_ins_block_without_weights_is_no_part_of_the_stem():
    inputs = keras.Input((8, 8, 1))
    features = keras.layers.Conv2D(2, 3, trainable=False, name="frozen")(inputs)
    features = keras.layers.ReLU()(keras.layers.Rescaling(2, name="stage1_attention1")(features))
    assert last_frozen(keras.Model(inputs, features)).name == "frozen"
