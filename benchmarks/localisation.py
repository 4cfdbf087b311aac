"""Whether Grad-CAM finds the digit in cluttered-mnist. The figures are in docs/results.md."""

import numpy as np

import cbam_cli
from benchmarks.measure import Bench, print_table
from cbam_cli.data.cluttered import DIGIT, MARGIN, digit_corners
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
from cbam_cli.randomness import stream

IMAGES = 1000
CONFIG = {
    "attention": "none",
    "model": {"backbone": "resnet", "stem_stride": 2},
    "data": {"name": "cluttered-mnist", "train_size": 15_000},
    "train": {"epochs": 2, "learning_rate": 0.005, "schedule": "cosine"},
}


def localisation(bench: Bench) -> None:
    """A hit is a map whose peak lies in the 20×20 box that holds the digit's ink."""
    import keras

    from cbam_cli.inspection.grad_cam import grad_cam

    run = cbam_cli.train(CONFIG, runs=bench.scratch / "localisation", quiet=True)
    test = load(Source("cluttered-mnist")).split("test")
    corners = digit_corners(stream("cluttered", "test"), len(test))[:IMAGES]
    model = keras.models.load_model(run.folder / "model.keras")
    maps = grad_cam(model, test.images[:IMAGES], test.labels[:IMAGES])
    cells = np.unravel_index(maps.values.reshape(IMAGES, -1).argmax(axis=1), maps.values.shape[1:])
    peaks = np.transpose(cells) * maps.grid[2:] + maps.grid[:2]

    def hits(offsets: np.ndarray) -> str:
        return f"{100 * ((offsets >= MARGIN) & (offsets < DIGIT - MARGIN)).all(axis=-1).mean():.1f}"

    rows = [["its own digit", hits(peaks - corners)], ["another image's", hits(peaks[:, None] - corners)]]
    print_table("Per cent of Grad-CAM's peaks that lie on", ["", "%"], rows)
