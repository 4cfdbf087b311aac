"""Where a run's predictions are. Needs no NumPy."""

from pathlib import Path

from cbam_cli.runs.identity import fingerprint
from cbam_cli.runs.records import StoredRun
from cbam_cli.system.files import cache_folder

PREDICTIONS = "predictions.npz"


def prediction_file(run: StoredRun) -> Path | None:
    if (own := run.folder / PREDICTIONS).exists():
        return own
    return cached if (cached := cached_prediction_file(run)).exists() else None


def cached_prediction_file(run: StoredRun) -> Path:
    """For a run of format 1, which was stored without any and is left as it is."""
    result = run.result
    name = fingerprint([result.digest, result.seed, result.finished, result.history[-1].train_loss])
    return cache_folder() / "predictions" / f"{name}.npz"
