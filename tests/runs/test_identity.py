"""Released runs are found by their ids, so nothing here may change in passing."""

import pytest

import cbam_cli
from cbam_cli.api.options import changes
from cbam_cli.config.loading import load_config
from cbam_cli.plugins.registry import REGISTRIES
from cbam_cli.runs.identity import REVISIONS, Revision
from tests.helpers import configured, job_for


@pytest.fixture
def read(cbam):
    return lambda content, *sets: load_config(cbam.write("c.yaml", content), changes(sets))


def identity(config):
    return job_for(config).spec.id


def test_identity_follows_what_takes_effect(read):
    plain = identity(read(""))
    assert plain == "79da5bc9"  # released runs are found by it
    for idle in (
        "seed=4",
        "name=x",
        "attention.merge=logits",
        "attention.spatial_kernel=7",
        "attention.stages=1",
    ):
        assert identity(read("", idle)) == plain
    changes = (
        "train.epochs=9",
        "attention.reduction=4",
        "data.name=cluttered-mnist",
        "data.train_size=9",
        "data.size=9",
    )
    assert len({plain, *(identity(read("", each)) for each in changes)}) == len(changes) + 1


# An id covers only what differs from these, and a stored run that lacks a key is read as having its default.
# So a new key's default must be the earlier behaviour, and a changed default needs an entry in REVISIONS.
DEFAULTS = {
    "data": {
        "name": "mnist",
        "size": "original",
        "train_size": "all",
        "validation": 0.0,
        "folds": None,
        "group": None,
        "duplicates": "drop",
        "columns": {},
    },
    "train": {
        "epochs": 10,
        "batch_size": 32,
        "learning_rate": 0.001,
        "optimizer": "adam",
        "weight_decay": 0.0,
        "schedule": "constant",
        "augment": [],
        "class_weight": "none",
        "keep": "last",
        "precision": "float32",
    },
    "cbam": {
        "pooling": "max",
        "spatial": False,
        "reduction": 16,
        "merge": "gates",
        "spatial_conv": "pooled",
        "spatial_kernel": 3,
        "spatial_norm": False,
        "order": "channel-first",
    },
    "eca": {"kernel_size": 3},
    "coordinate": {"reduction": 32},
    "simam": {"epsilon": 1e-4},
    "bam": {"reduction": 16, "dilation": 4, "combine": "product"},
    "triplet": {"kernel_size": 7},
    "global-context": {"reduction": 16},
    "gather-excite": {"extent": 8, "mlp": False},
    "tiny": {"width": 16},
    "convnet": {"width": 16, "depth": 3, "dropout": 0.0, "stem_stride": 1},
    "resnet": {"width": 16, "depth": 8, "stem_stride": 1},
    **{
        name: {"weights": "imagenet", "freeze": 0}
        for name in ("resnet18", "resnet34", "resnet50", "mobilenetv2")
    },
}


def test_no_default_changes_unless_the_ids_are_seen_to():
    found = {section: configured("").document()[section] for section in ("data", "train")}
    for section, registry in REGISTRIES.items():
        for name in registry:
            found[name] = configured(f"{section}.{registry.key}={name}").document()[section]
            del found[name][registry.key]
            if section == "attention":
                assert [found[name].pop(key) for key in ("stages", "place", "start")] == [
                    "all",
                    "stage",
                    "usual",
                ]
    assert found == DEFAULTS
    assert [registry.default for registry in REGISTRIES.values()] == ["cbam", "tiny"]


def test_a_revision_changes_the_ids_that_it_affects_and_marks_their_earlier_runs(cbam, invent, monkeypatch):
    invent("attention.block=eca", [0.5])
    invent("", [0.6])
    before = [identity(configured(sets)) for sets in ("", "attention.block=eca")]
    revision = Revision("ECA was mended", lambda config: config.attention.block == "eca")
    monkeypatch.setitem(REVISIONS, "eca", revision)
    after = [identity(configured(sets)) for sets in ("", "attention.block=eca")]
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)
    invent("attention.block=eca", [0.7])
    comparison = cbam_cli.compare(runs=cbam.folder / "runs")
    scores = {row["variant"]: row["scores"] for row in comparison.rows}
    assert scores == {"max": [0.6], "eca": [0.7], "eca (outdated)": [0.5]}
    assert "trained before ECA was mended" in comparison.text()


@pytest.mark.parametrize(
    ("sets", "revisions"),
    [
        ("attention.spatial=true attention.spatial_kernel=7", []),
        ("attention.block=eca", []),
        ("attention.spatial_norm=true", []),
        ("attention.spatial=true attention.spatial_norm=true", ["norms"]),
        ("attention.block=coordinate", ["norms"]),
        ("attention.pooling=none model.backbone=resnet", ["norms"]),
    ],
)
def test_only_configs_with_batch_norm_have_its_revision(sets, revisions):
    assert job_for(configured(sets)).spec.revisions == revisions
