"""What a peer is asked to do, and how it answers."""

import json
import sys
import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np


@dataclass
class Task:
    config: dict[str, Any]  # a resolved cbam config, whose data.path is an .npz file
    mode: str
    threads: int
    marks: list[float] = field(default_factory=list)

    @classmethod
    def from_command_line(cls) -> Task:
        return cls(**json.loads(sys.argv[1]))

    def split(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        with np.load(self.config["data"]["path"]) as arrays:
            return arrays[f"x_{name}"].astype("float32") / 255, arrays[f"y_{name}"].astype("int32")

    def mark(self, *_: object) -> None:
        """Call before the first epoch and after each one."""
        self.marks.append(time.perf_counter())

    def answer(self, accuracy: float) -> None:
        history = [{"seconds": end - start} for start, end in pairwise(self.marks)]
        print(json.dumps({"history": history, "test_accuracy": float(accuracy)}))
