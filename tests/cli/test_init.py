import os

from tests.helpers import ROOT


def test_init_overwrites_nothing(cbam):
    mine = cbam.write("lab/configs/max.yaml", "seed: 7")
    assert "kept your lab/configs/max.yaml" in cbam("init", "lab").stderr
    assert mine.read_text() == "seed: 7"
    assert sorted(os.listdir(mine.parent)) == sorted(os.listdir(ROOT / "configs"))
