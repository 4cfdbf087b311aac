import numpy as np
import pytest

from cbam_cli.metrics.tally import Tally


def test_each_metric_has_its_own_value():
    labels, guesses = np.array([0, 0, 0, 1]), np.array([0, 0, 2, 1])
    found = Tally(np.log(np.where(np.eye(3)[guesses], 0.8, 0.1)), labels).scores()
    loss = -(3 * np.log(0.8) + np.log(0.1)) / 4
    assert found == pytest.approx(
        {"accuracy": 0.75, "balanced_accuracy": 5 / 6, "macro_f1": 0.6, "loss": loss}
    )
