"""What is recorded of every trained model. A failure here is a warning: the training still counts."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache

import keras

from cbam_cli.data.dataset import Split
from cbam_cli.errors import reason
from cbam_cli.events import Listener, Notice
from cbam_cli.inspection import gates
from cbam_cli.inspection.cost import multiply_adds
from cbam_cli.inspection.findings import GateSamples
from cbam_cli.inspection.gate_reader import GateReader, gate_sources
from cbam_cli.inspection.grad_cam import grad_cam
from cbam_cli.training.network import Network

# A network serves all the seeds of its architecture, and so do these.
_multiply_adds = cache(multiply_adds)
_reader = cache(GateReader)


@dataclass
class Summary:
    samples: GateSamples
    multiply_adds: int | None = None
    gates: list[str] = field(default_factory=list)
    inactive: list[str] = field(default_factory=list)


def summarise(model: keras.Model, network: Network, test: Split, listener: Listener) -> Summary:
    examples = test.take(gates.sample_rows(test.labels))
    summary = Summary(GateSamples(examples.images, examples.labels, []))
    with optional("the multiply-adds could not be counted", listener):
        summary.multiply_adds = _multiply_adds(network.model)
    with optional("the gates could not be read", listener):
        if gate_sources(network.model):
            reader = _reader(network)
            summary.gates, summary.inactive = list(reader.blocks), gates.inactive_gates(reader, test.images)
            summary.samples.maps.extend(gates.gate_maps(reader, examples.images))
    with optional("Grad-CAM could not be drawn", listener):
        summary.samples = replace(summary.samples, grad_cam=grad_cam(model, examples.images, examples.labels))
    return summary


@contextmanager
def optional(failure: str, listener: Listener) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        traceback.print_exc()  # into the run's log
        listener(Notice(f"{failure}: {reason(error)}", "warning"))
