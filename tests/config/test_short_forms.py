import pytest

from cbam_cli.config.loading import load_config, load_design
from tests.helpers import ROOT, configured, job_for


def test_short_forms_are_the_configs_that_they_stand_for():
    for form, file in {"none": "none", "se": "se", "cbam": "paper"}.items():
        spelt_out = load_config(ROOT / f"configs/{file}.yaml", {})
        assert job_for(configured(f"attention={form}")).spec.id == job_for(spelt_out).spec.id


def test_one_line_is_a_study_and_leaves_the_placement_alone(cbam):
    text = """
attention: {stages: [3, 4], place: stage, start: usual, reduction: 2}
model: {backbone: resnet18}
study: {vary: {attention: [none, se, cbam, eca]}}
"""
    cells = load_design(cbam.write("s.yaml", text), {}).cells
    assert [each.name for each in cells] == ["none", "SE", "CBAM", "eca"]
    for attention in (each.config.attention for each in cells[1:]):
        assert (list(attention.stages), attention.place, attention.start) == ([3, 4], "stage", "usual")


@pytest.mark.parametrize(
    ("sets", "expected"),
    [
        ("model.backbone=resnet", ("unit", "usual")),
        ("model.backbone=resnet50", ("unit", "neutral")),
        ("model.backbone=resnet50 model.weights=none", ("unit", "usual")),
    ],
)
def test_the_model_decides_the_default_place_and_start(sets, expected):
    attention = configured(sets).attention
    assert (attention.place, attention.start) == expected
