"""The ImageNet networks. Only MobileNet's real weights are downloaded; the ResNets get made-up ones."""

import shutil

import keras
import numpy as np
import pytest
import safetensors.numpy

import cbam_cli
from cbam_cli.data.weights import Weights, read_weights, weights_digest
from cbam_cli.errors import InputError
from cbam_cli.events import ignore
from cbam_cli.models.building import build_model
from cbam_cli.models.saved import open_model
from cbam_cli.plugins import BLOCKS
from tests.helpers import ROOT, configured, job_for
from tests.models.timm_weights import made_up_weights, picture

TIMM = np.load(ROOT / "tests/vectors/backbones.npz")
MOBILENET = "model.backbone=mobilenetv2"


def made_up(backbone):
    return Weights("w.safetensors", "", safetensors.numpy.save(made_up_weights(backbone)))


def features(sets, weights, images):
    model = build_model(configured(sets), images.shape[1:], 2, weights)
    return keras.Model(model.input, model.get_layer("pool").output)(images)


@pytest.fixture(scope="module")
def real():
    config = configured(MOBILENET)
    return read_weights(config, weights_digest(config), ignore)


@pytest.fixture(scope="module")
def resnet18():
    return made_up("resnet18")


@pytest.mark.parametrize("backbone", ["resnet18", "resnet34", "resnet50"])
def test_resnets_match_timm(backbone):
    found = features(f"model.backbone={backbone} attention=none", made_up(backbone), picture())
    np.testing.assert_allclose(found, TIMM[backbone], atol=1e-3)


@pytest.mark.parametrize(("channels", "name"), [(3, "mobilenetv2-real"), (1, "mobilenetv2-real-grey")])
def test_real_weights_match_timm(real, channels, name):
    found = features(f"{MOBILENET} attention=none", real, picture()[..., :channels])
    np.testing.assert_allclose(found, TIMM[name], atol=1e-3)


@pytest.mark.parametrize("block", [name for name in BLOCKS if name != "simam"])
def test_a_neutral_block_leaves_the_features_as_they_were(resnet18, block):
    found = features(f"model.backbone=resnet18 attention={block}", resnet18, picture())
    np.testing.assert_allclose(found, TIMM["resnet18"], atol=1e-3)


def test_a_usual_block_does_not(resnet18):
    found = features("model.backbone=resnet18 attention=cbam attention.start=usual", resnet18, picture())
    assert np.abs(found - TIMM["resnet18"]).max() > 0.5


def test_other_networks_weights_and_other_bands_are_refused(resnet18):
    with pytest.raises(InputError, match=r"w\.safetensors: does not hold the weights of timm's resnet34"):
        features("model.backbone=resnet34", resnet18, picture())
    with pytest.raises(InputError, match="these have 2 channels"):
        features("model.backbone=resnet18", resnet18, picture()[..., :2])


def test_a_file_of_weights_is_known_by_its_content(tmp_path, real):
    (tmp_path / "same.safetensors").write_bytes(real.content)
    (tmp_path / "other.safetensors").write_bytes(real.content + b" ")
    ids = [
        job_for(configured(f"{MOBILENET} model.weights={each}")).spec.id
        for each in ("imagenet", tmp_path / "same.safetensors", tmp_path / "other.safetensors", "none")
    ]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_offline_the_message_says_what_to_put_where_and_a_cut_file_is_refused(cbam, quick, real):
    env = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(cbam.folder / "hub"), "CBAM_DATA": str(cbam.folder)}
    arguments = ["train", *quick, f"--set={MOBILENET}"]
    message = cbam(*arguments, env=env, status=2).stderr
    place = cbam.folder / "timm/mobilenetv2_100.ra_in1k/model.safetensors"
    assert f"model.safetensors and save it as {place}" in message
    cbam.write(place, real.content[:-1000])
    assert f"{place}: is not the published" in cbam(*arguments, env=env, status=2).stderr
    assert (
        f"{place}: is not a .safetensors" in cbam(*arguments, f"--set=model.weights={place}", status=2).stderr
    )


@pytest.mark.parametrize("augment", ["none", "zoom"])  # with the frozen stem's features kept, and without
def test_frozen_stages_stay_while_their_blocks_and_later_stages_learn(cbam, quick, resnet18, augment):
    path = cbam.write("w.safetensors", resnet18.content)
    sets = (
        f"model.backbone=resnet18 model.weights={path} model.freeze=3 attention=cbam attention.stages=3 "
        f"data.train_size=64 train.augment={augment}"
    )
    record = cbam.json("train", *quick, *(f"--set={each}" for each in sets.split()))
    trained = keras.models.load_model(cbam.folder / record["run"] / "model.keras")
    for layer in build_model(configured(sets), (28, 28, 1), 10, resnet18).layers:
        pairs = zip(layer.get_weights(), trained.get_layer(layer.name).get_weights(), strict=True)
        has_moved = any((before != after).any() for before, after in pairs)
        assert has_moved == bool(layer.weights and layer.name.startswith(("stage3", "layer4", "head")))

    path.unlink()  # the saved model needs nothing else
    found = cbam.json("show", record["run"])
    assert np.trace(found["confusion"]) / 200 == record["test_accuracy"]


def test_folds_share_their_frozen_weights_and_need_no_cache(cbam, digits, resnet18):
    path = cbam.write("w.safetensors", resnet18.content)
    np.savez(cbam.folder / "d.npz", x=np.load(digits)["x_test"][:80], y=np.arange(80) % 2)
    sets = f"model.backbone=resnet18 model.weights={path} model.freeze=all attention=cbam attention.stages=4"
    sets += " attention.place=stage data.path=d.npz data.folds=2 train.epochs=2"
    env = {"XDG_CACHE_HOME": str(cbam.folder / "cache")}
    record = cbam.json("train", *(f"--set={each}" for each in sets.split()), env=env)
    run = cbam.folder / record["run"]
    assert (run / "fold-2/changes.npz").stat().st_size < 0.01 * (run / "fold-1/model.keras").stat().st_size
    shutil.rmtree(cbam.folder / "cache")
    stored, pixels = (
        cbam_cli.open_run(run).predictions(),
        np.load(cbam.folder / "d.npz")["x"] / np.float32(255),
    )
    for fold, name in enumerate(("model.keras", "changes.npz"), 1):
        found = open_model(run / f"fold-{fold}" / name)(pixels[stored.folds == fold])
        np.testing.assert_allclose(found, stored.probabilities[stored.folds == fold], atol=1e-3)
    shown = cbam.json("show", run, env=env)
    assert np.trace(shown["confusion"]) / 80 == record["test_accuracy"]
