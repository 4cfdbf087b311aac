import pytest
import tensorflow as tf

from cbam_cli.errors import InputError
from cbam_cli.training.devices import require_convolutions


@pytest.mark.parametrize(
    ("error", "capability", "hint"),
    [
        (tf.errors.UnimplementedError, (6, 0), "nvidia-cudnn-cu12==9.10.2.21"),
        (tf.errors.FailedPreconditionError, (8, 6), "driver"),
        (tf.errors.ResourceExhaustedError, (6, 0), "no free memory"),
    ],
)
def test_a_listed_card_that_cannot_convolve_gets_one_line(monkeypatch, error, capability, hint):
    require_convolutions("card", capability)

    def fail(*_):
        raise error(None, None, "many\nlines")

    monkeypatch.setattr(tf.nn, "conv2d", fail)
    with pytest.raises(InputError, match=f"^.*the card.*{hint}.*--device cpu$"):
        require_convolutions("card", capability)
