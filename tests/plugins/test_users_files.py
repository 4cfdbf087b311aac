import json
import shutil

import keras
import numpy as np
import pytest

import cbam_cli.layers  # noqa: F401
from cbam_cli.plugins.source_files import Plugin
from tests.helpers import EXAMPLE_PLUGIN, ROOT, weights

STUDY = """
model: {backbone: pooled}
study:
  seeds: 2
  variants:
    none: {attention.pooling: none}
    mine: {attention: {block: contrast, sharpness: 4}}
"""
PLAIN_LAYER = """
import keras
from cbam_cli import plugins
from helpers.rates import RATE

print("hello from the plug-in")

@plugins.block("noisy")
class Noisy(keras.layers.Layer):
    def build(self, shape):
        limits = {"kernel_constraint": "non_neg", "kernel_regularizer": "l2"}
        self.dense = keras.layers.Dense(shape[-1], "sigmoid", **limits)
        self.dense.build(shape)
        self.dropout = keras.layers.Dropout(RATE)

    def call(self, features, training=False):
        features = keras.random.dropout(features, RATE) if training else features
        return self.dropout(features * self.dense(features), training=training)
"""


def test_the_documented_example(cbam, quick):
    assert EXAMPLE_PLUGIN.read_text() in (ROOT / "docs/plugins.md").read_text("utf-8")
    plugin = shutil.copy(EXAMPLE_PLUGIN, cbam.folder)
    table = cbam.json("compare", cbam.write("s.yaml", STUDY), *quick, "--plugin", plugin, "--jobs=2")
    assert [(row["variant"], row["runs"]) for row in table["variants"]] == [("none", 2), ("mine", 2)]
    run = next(cbam.folder.glob("runs/contrast-*/seed-0"))
    copy = run / "plugin/my_blocks.py"
    spaced = shutil.copytree(run, cbam.folder / ".my runs/it")
    assert f"--plugin '{spaced}/plugin/my_blocks.py'" in cbam.refusal("show", spaced)
    assert "without the --plugin" in cbam.refusal("compare", "--seeds=3")
    assert "--plugin" in cbam.refusal("train", run / "config.yaml")
    assert [gate["name"] for gate in cbam.json("show", run, "--plugin", copy)["gates"]] == ["contrast"]
    # Tables need no plug-in.
    assert len(cbam.json("compare", "--where=attention.sharpness=4")["variants"]) == 1
    bad = ["--set=attention.block=contrast", "--set=attention.sharpness=-1"]
    assert "attention.sharpness cannot be '-1'" in cbam.refusal("train", *bad, "--plugin", plugin)

    cbam.write("my_blocks.py", EXAMPLE_PLUGIN.read_text().replace("* excess", "* -excess"))
    assert cbam.json("compare", "s.yaml", *quick, "--plugin", plugin, "--dry-run")["missing"] == 4


def test_any_keras_layer_repeats_exactly_and_keeps_its_constraint(cbam, quick):
    plugin = cbam.write("noisy.py", PLAIN_LAYER)
    cbam.write("helpers/rates.py", "RATE = 0.25")
    arguments = [*quick, "--set=attention.block=noisy", "--plugin", plugin]
    cbam.json("compare", cbam.write("c.yaml", ""), "--seeds=2", "--jobs=1", *arguments)
    alone = cbam.folder / cbam.json("train", "--seed=1", "--runs=alone", *arguments)["run"]
    found = weights(alone)
    assert found == weights(cbam.finished()[1].parent)
    assert np.frombuffer(found["layers/noisy/dense/vars/0"], "float32").min() == 0
    assert (alone / "plugin/helpers/rates.py").read_text() == "RATE = 0.25"


def test_the_digest_covers_the_local_files_that_are_imported(cbam):
    plugin = cbam.write("main.py", "import numpy\ndef later():\n    from parts import first\n")
    cbam.write("parts/first.py", "from . import second")
    cbam.write("parts/second.py", "A = 1")
    before = Plugin.read(plugin)
    cbam.write("parts/unused.py", "")
    assert Plugin.read(plugin).digest == before.digest
    cbam.write("parts/second.py", "A = 2")
    assert Plugin.read(plugin).digest != before.digest


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def broken(:", "is not valid Python"),
        ("x = 1\n1 / 0", "p.py, line 2: ZeroDivisionError"),
        ("x = 1", "registers nothing"),
        (
            "from cbam_cli import plugins\nplugins.backbone('tiny')(lambda images, attend: images)",
            "tiny is taken",
        ),
    ],
)
def test_a_bad_plugin_is_refused(cbam, code, message):
    assert message in cbam.refusal("train", "--plugin", cbam.write("p.py", code))


def test_gates_that_cannot_be_read_do_not_fail_the_run(cbam, quick):
    code = EXAMPLE_PLUGIN.read_text().replace("self.sharpness * excess", "excess[0, 0]")
    plugin = cbam.write("p.py", code)
    message = cbam("train", *quick, "--set=attention.block=contrast", "--plugin", plugin).stderr
    assert (
        "warning: the gates could not be read: ValueError: the gate contrast must have four axes" in message
    )
    [log] = cbam.folder.glob("runs/*/seed-0/train.log")
    assert "Traceback" in log.read_text()


TYPED_KEYS = """
from typing import Literal
from cbam_cli import plugins
from cbam_cli.layers import SimAM

@plugins.block("typed")
class Typed(SimAM):
    def __init__(
        self, side: Literal[3, 5] = 3, sizes=(3, 5), pooling="soft", cap: int | None = 1, **kwargs
    ):
        assert (side, sizes, cap) == (5, (1, 10), None), (side, sizes, cap)
        super().__init__(**kwargs)
"""


def test_a_plugins_keys_are_typed_and_shown(cbam, quick):
    study = cbam.write(
        "s.yaml",
        "attention: {block: typed, side: 5, sizes: [1, 1e1], cap: null}\n"
        "study: {seeds: 1, vary: {attention.pooling: [soft, hard]}}",
    )
    found = cbam.json("compare", study, *quick, "--jobs=1", "--plugin", cbam.write("p.py", TYPED_KEYS))
    assert [row["variant"] for row in found["variants"]] == ["typed", "typed pooling=hard"]
    assert "side=5 sizes=1,10 cap=null" in found["tables"][0]["notes"][0]
    picked = cbam.json("runs", "--where=attention.sizes=1,10", "--where=attention.pooling=hard")
    assert [row["id"] for row in picked["variants"]] == [found["variants"][1]["id"]]


PRETRAINED = """
import keras
from cbam_cli import plugins

SHARED = keras.models.load_model(keras.utils.get_file("base.keras", "{url}"))

@plugins.backbone("loaded")
def loaded(images, attend, frozen: bool = True):
    SHARED.trainable = not frozen
    return attend(SHARED(images), 1)
"""


def test_a_plugin_keeps_the_weights_that_it_loads_into_a_nested_model(cbam, quick):
    layers = [keras.Input((28, 28, 1)), keras.layers.Conv2D(4, 5, 3), keras.layers.BatchNormalization()]
    base = keras.Sequential(layers, name="base")
    base.set_weights([np.random.default_rng(0).uniform(0.1, 0.2, each.shape) for each in base.weights])
    base.save(cbam.folder / "base.keras")
    plugin = cbam.write("p.py", PRETRAINED.format(url=(cbam.folder / "base.keras").as_uri()))
    study = (
        "model.backbone: loaded\nattention.spatial: true\nstudy: {seeds: 2, vary: {model.frozen: [no, yes]}}"
    )
    arguments = [*quick, "--set=train.learning_rate=1e-4", "--jobs=1", "--plugin", plugin]
    result = cbam(
        "compare", cbam.write("s.yaml", study), *arguments, env={"KERAS_HOME": str(cbam.folder / "home")}
    )
    assert (cbam.folder / "home/datasets/base.keras").exists()
    assert "warning" not in result.stderr
    for path in cbam.finished():
        record, trained = json.loads(path.read_text()), keras.models.load_model(path.with_name("model.keras"))
        moved = [
            np.abs(a - b).max()
            for a, b in zip(trained.get_layer("base").get_weights(), base.get_weights(), strict=True)
        ]
        if record["config"]["model"]["frozen"]:
            assert (max(moved), record["revisions"]) == (0, ["loaded-weights"])
        else:
            assert 0 < moved[0] < 40 * 1.5e-4  # as far as 40 of Adam's steps can go
        assert record["gates"] == ["channel", "spatial"]
