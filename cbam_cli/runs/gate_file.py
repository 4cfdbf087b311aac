"""gates.npz: the gates and Grad-CAM on a few fixed test images, so that a report needs no model."""

from pathlib import Path
from typing import Any

import numpy as np

from cbam_cli.errors import DamagedError
from cbam_cli.inspection.findings import GateMap, GateSamples
from cbam_cli.runs.arrays import stored_arrays
from cbam_cli.runs.records import StoredRun

GATES = "gates.npz"


def write_gates(folder: Path, samples: GateSamples) -> None:
    arrays: dict[str, Any] = {
        "images": samples.images,
        "labels": samples.labels,
        "names": np.array([each.name for each in samples.maps], str),
        "grids": [each.grid for each in samples.maps],
        **{f"values{index}": each.values.astype("float16") for index, each in enumerate(samples.maps)},
    }
    if samples.grad_cam:
        arrays |= {
            "grad_cam": samples.grad_cam.values.astype("float16"),
            "grad_cam_grid": samples.grad_cam.grid,
        }
    np.savez_compressed(folder / GATES, **arrays)


def read_gates(run: StoredRun) -> GateSamples:
    path, data = run.folder / GATES, run.result.data
    with stored_arrays(path) as stored:
        images, labels = stored["images"], stored["labels"]
        maps = [
            GateMap(str(name), stored[f"values{index}"].astype("float32"), tuple(grid.astype(float)))
            for index, (name, grid) in enumerate(zip(stored["names"], stored["grids"], strict=True))
        ]
        grad_cam = None
        if "grad_cam" in stored:
            grad_cam = GateMap(
                "Grad-CAM", stored["grad_cam"].astype("float32"), tuple(stored["grad_cam_grid"].astype(float))
            )
        checked = [*maps, grad_cam] if grad_cam else maps
        conditions = [
            images.shape == (len(labels), *data.image_shape) and images.dtype == np.uint8,
            labels.ndim == 1
            and labels.dtype.kind == "i"
            and 0 <= labels.min() <= labels.max() < len(data.classes),
            *(
                each.values.ndim in (2, 3) and each.values.size and len(each.values) == len(labels)
                for each in checked
            ),
            *(
                len(each.grid) == 4 and np.isfinite(each.grid).all() and min(each.grid[2:]) > 0
                for each in checked
            ),
        ]
    if not all(conditions):
        raise DamagedError(path, "its arrays do not fit the run")
    return GateSamples(images, labels, maps, grad_cam)
