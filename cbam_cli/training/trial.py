"""A few steps of a fixed model, by which two devices can be compared."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cbam_cli.config.checking import checked
from cbam_cli.plugins.sections import PAPER

if TYPE_CHECKING:
    from cbam_cli.training.devices import Device

STEPS = 10  # in each of two epochs
TOLERANCE = 1e-3  # as a share of the loss


@dataclass(frozen=True)
class Trial:
    device: str
    loss: float  # on the test images afterwards
    images_per_second: float

    def agrees_with(self, other: Trial) -> bool:
        return abs(self.loss - other.loss) <= TOLERANCE * other.loss


def tried(device: Device) -> Trial:
    import numpy as np

    from cbam_cli.data.loading import load
    from cbam_cli.data.source import Source
    from cbam_cli.metrics.tally import Tally
    from cbam_cli.training.session import Session

    # Adam would blow the rounding of a tiny gradient up to a whole step.
    settings = {
        "model.backbone": "resnet",
        "train.optimizer": "sgd",
        "train.learning_rate": 0.01,
        "train.epochs": 2,
    }
    config = checked(settings | {f"attention.{key}": value for key, value in PAPER.items()})
    count, mnist = STEPS * config.train.batch_size, load(Source("mnist"))
    with Session(
        config, mnist, {"train": np.arange(count), "test": mnist.given["test"][:256]}, device
    ) as session:
        seconds = min(session.train_epoch(epoch, lambda _: None)["seconds"] for epoch in (1, 2))
        loss = Tally.of(session.logits("test", 2), session.splits["test"].labels).scores()["loss"]
    return Trial(device.name, loss, count / seconds)
