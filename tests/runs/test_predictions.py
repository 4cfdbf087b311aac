import numpy as np
import pytest
from scipy.special import softmax

from cbam_cli.metrics.tally import Tally
from cbam_cli.runs.predictions import Scored, StoredAnswers, write_predictions
from cbam_cli.runs.reading import read_run

LABELS = np.repeat([0, 1], 10)


def with_predictions(folder, logits):
    write_predictions(
        folder / "predictions.npz", {"test": Scored(np.arange(20), LABELS, np.arange(20), None, None, logits)}
    )


def test_the_last_epoch_is_exact_and_earlier_ones_keep_their_guesses(invent):
    folder, random = invent("", [0.9]) / "seed-0", np.random.default_rng(0)
    logits = list(
        (random.normal(size=(4, 20, 2)) * random.choice([1e-4, 1, 5], (4, 20, 1))).astype("float32")
    )
    with_predictions(folder, logits)

    def answers(epoch):
        return StoredAnswers(folder / "predictions.npz", read_run(folder), "test", epoch)

    np.testing.assert_allclose(
        answers(None).predictions().probabilities, softmax(logits[-1].astype(float), axis=1), rtol=1e-12
    )
    for epoch, exact in zip(range(7, 11), logits, strict=True):
        found, expected = answers(epoch).tally().scores(), Tally.of(exact, LABELS).scores()
        assert found["macro_f1"] == expected["macro_f1"]
        assert found["loss"] == pytest.approx(expected["loss"], abs=0.04)
    assert not answers(6).has_epoch


def test_a_table_without_sound_predictions_says_on_these_images(cbam, three):
    runs = sorted(three.parent.glob("*/seed-*"))
    for index, folder in enumerate(runs):
        with_predictions(folder, [np.random.default_rng(index).normal(size=(20, 2))])
    found = cbam.json("compare", "--metric=macro_precision")  # which these records lack
    assert {row["covers"] for row in found["variants"]} == {"seeds and images"}
    (next(three.parent.glob("max-*/seed-0")) / "predictions.npz").write_bytes(b"PK")
    text = cbam("compare").stdout
    assert "max is better on these images" in text
    assert "predictions.npz: is damaged" in text
