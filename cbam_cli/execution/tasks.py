"""What a worker can be asked to do. Each imports TensorFlow only when it runs there."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from cbam_cli.events import Listener
from cbam_cli.execution.job import Job, Outcome
from cbam_cli.execution.setup import Setup
from cbam_cli.training.trial import Trial, tried

if TYPE_CHECKING:
    from cbam_cli.config.schema import Config
    from cbam_cli.data.dataset import Dataset, Integers, Pixels
    from cbam_cli.data.weights import Weights
    from cbam_cli.inspection.findings import Examination
    from cbam_cli.metrics.tally import Floats
    from cbam_cli.training.inference import Inference


@dataclass(frozen=True)
class FoundDevices:
    chosen: str
    warning: str | None
    gpus: list[str]


_held: list[tuple[Dataset, Weights | None]] = []


def hold(setup: Setup, listener: Listener, dataset: Dataset, weights: Weights | None) -> None:
    """For the calls that follow."""
    _held[:] = [(dataset, weights)]


def train(setup: Setup, listener: Listener, job: Job) -> Outcome:
    from cbam_cli.execution.runner import make_run

    return make_run(job, *_held[0], setup.apply(), listener)


def examine(
    setup: Setup, listener: Listener, model: Path, config: Config, rows: dict[str, Integers]
) -> Examination:
    from cbam_cli.inspection import examination
    from cbam_cli.models.saved import open_model

    device, (dataset, _) = setup.apply(), _held[0]
    return examination.examine(open_model(model), config, dataset, rows, device, listener)


def logits(setup: Setup, listener: Listener, models: list[Path], images: Pixels) -> list[Floats]:
    setup.apply()
    return [_inference(model).logits(images) for model in models]


def find_devices(setup: Setup, listener: Listener) -> FoundDevices:
    from cbam_cli.training import devices

    device = setup.apply()
    return FoundDevices(device.name, device.warning, devices.gpu_names())


def time_model(setup: Setup, listener: Listener, model: Path) -> tuple[float, str]:
    """The seconds for an image, and on what."""
    from cbam_cli.inspection.cost import inference_seconds
    from cbam_cli.models.saved import open_model

    device = setup.apply()
    return inference_seconds(
        open_model(model)
    ), f"{'one core of ' if device.name == 'cpu' else ''}{device.hardware}"


def try_device(setup: Setup, listener: Listener) -> Trial:
    return tried(setup.apply())


@lru_cache(100)  # the most folds
def _inference(model: Path) -> Inference:
    from cbam_cli.models.saved import open_model
    from cbam_cli.training.inference import Inference
    from cbam_cli.training.network import Network

    return Inference(Network(open_model(model)))
