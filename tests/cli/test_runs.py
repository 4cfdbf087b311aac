import csv
import io

import pytest

from tests.helpers import NONE


def labels(listing):
    return [row["variant"] for row in listing["variants"]]


def test_lists_each_stored_variant(cbam, three):
    none = cbam.json("runs")["variants"][0]
    assert (none["variant"], none["seeds"], none["mean"]) == (
        "none",
        [0, 1, 2, 3],
        pytest.approx(sum(NONE) / 4),
    )
    assert cbam.folder / none["folder"] == three
    assert all(text in cbam("runs").stdout for text in (none["id"], "97.15 ± 0.13", "3 variants, 12 runs"))
    assert next(csv.DictReader(io.StringIO(cbam("runs", "--format=csv").stdout)))["seeds"] == "0 1 2 3"


def test_where_and_sort(cbam, three):
    assert labels(cbam.json("runs", "--where=attention.spatial=no")) == ["none", "max"]
    assert labels(cbam.json("runs", "--sort=mean")) == ["max", "avg+spatial reduction=4", "none"]
    assert labels(cbam.json("runs", "--sort=attention.reduction"))[0] == "avg+spatial reduction=4"
    assert labels(cbam.json("runs", "--sort=-variant")) == ["none", "max", "avg+spatial reduction=4"]
    assert "--sort must be" in cbam.refusal("runs", "--sort=colour")


def test_no_runs_yet_is_no_error_but_a_wrong_folder_is(cbam):
    assert "0 variants" in cbam("runs").stdout
    assert "no such folder" in cbam.refusal("runs", "--runs=nowhere")
