import os


def test_a_card_that_tensorflow_cannot_use_gets_the_mend(cbam, quick):
    cbam.write("bin/nvidia-smi", "#!/bin/sh\necho NVIDIA T4\n").chmod(0o755)
    env = {"PATH": f"{cbam.folder / 'bin'}:{os.environ['PATH']}"}
    found = cbam.json("devices", env=env)
    assert (found["device"], found["gpus"]) == ("cpu", [])
    assert "NVIDIA T4" in found["reason"]
    assert cbam("train", *quick, "--quiet", env=env).stderr == f"warning: {found['reason']}\n"
    assert "[cuda]" in found["reason"]
