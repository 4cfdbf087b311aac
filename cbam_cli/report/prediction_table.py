"""predictions.csv: a line for each scored image."""

from pathlib import Path

from cbam_cli.report.file_names import MOST_CLASSES
from cbam_cli.runs.predictions import Predictions
from cbam_cli.system.files import write_text
from cbam_cli.text.tables import as_csv


def write_prediction_table(folder: Path, predictions: Predictions) -> Path:
    classes, guesses = predictions.classes, predictions.probabilities.argmax(axis=1)
    columns = {
        "image": predictions.images.tolist(),
        "label": [classes[each] for each in predictions.labels],
        "predicted": [classes[each] for each in guesses],
        "probability": predictions.probabilities.max(axis=1).tolist(),
    }
    for name, values in (("group", predictions.groups), ("fold", predictions.folds)):
        if values is not None:
            columns[name] = values.tolist()
    if len(classes) <= MOST_CLASSES:
        columns |= {
            f"p_{name}": each
            for name, each in zip(classes, predictions.probabilities.T.tolist(), strict=True)
        }
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    write_text(path := folder / "predictions.csv", as_csv(rows))
    return path
