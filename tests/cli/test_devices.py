import os
from dataclasses import replace

from cbam_cli.training.trial import Trial


def test_a_card_that_tensorflow_cannot_use_gets_the_mend(cbam, quick):
    cbam.write("bin/nvidia-smi", "#!/bin/sh\necho NVIDIA T4\n").chmod(0o755)
    env = {"PATH": f"{cbam.folder / 'bin'}:{os.environ['PATH']}"}
    found = cbam.json("devices", env=env)
    assert (found["device"], found["gpus"]) == ("cpu", [])
    assert "NVIDIA T4" in found["reason"]
    assert cbam("train", *quick, "--quiet", env=env).stderr == f"warning: {found['reason']}\n"
    assert "[cuda]" in found["reason"]


def test_a_check_trains_and_gives_the_speed(cbam):
    found = cbam.json("devices", "--check")
    [trial] = found["trials"]
    assert (trial["device"], found["agrees"]) == ("cpu", None)
    assert trial["loss"] < 2.3  # what guessing scores
    assert trial["images_per_second"] > 0
    ours = Trial(**trial)
    assert [replace(ours, loss=ours.loss * each).agrees_with(ours) for each in (1.0001, 1.01)] == [
        True,
        False,
    ]
