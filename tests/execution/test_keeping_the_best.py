"""`train.keep: best`, through the command."""

from tests.helpers import weights


def test_the_kept_model_is_that_of_the_best_epoch_on_validation(cbam, quick):
    sets = ["data.validation=0.2", "train.learning_rate=0.05", "train.epochs=25"]
    arguments = ["train", *quick, *(f"--set={each}" for each in sets)]
    kept = cbam.json(*arguments, "--set=train.keep=best")
    best = max(kept["history"], key=lambda row: (row["validation_accuracy"], -row["validation_loss"]))
    assert best["epoch"] < 25
    assert all(row.get("test_accuracy") is None for row in kept["history"])

    stopped = cbam.json(*arguments, f"--set=train.epochs={best['epoch']}")
    assert weights(cbam.folder / kept["run"]) == weights(cbam.folder / stopped["run"])
    assert [row["scores"] for row in cbam.json("compare")["variants"]] == [[stopped["test_accuracy"]]] * 2
    assert "validation" in cbam.refusal("train", *quick, "--set=train.keep=best")
