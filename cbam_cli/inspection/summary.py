"""What is recorded of every trained model. A failure here is a warning: the training still counts."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache

from cbam_cli.data.dataset import Subset
from cbam_cli.errors import reason
from cbam_cli.events import Listener, Notice
from cbam_cli.inspection import gates
from cbam_cli.inspection.cost import multiply_adds
from cbam_cli.inspection.findings import GateSamples
from cbam_cli.inspection.gate_reader import GateReader, gate_sources
from cbam_cli.inspection.grad_cam import grad_cam
from cbam_cli.training.session import Session

# A network serves all the seeds of its architecture, and so do these.
_multiply_adds = cache(multiply_adds)
_reader = cache(GateReader)


@dataclass
class Summary:
    multiply_adds: int | None = None
    gates: list[str] = field(default_factory=list)
    inactive: list[str] = field(default_factory=list)


def summarise(session: Session, listener: Listener) -> Summary:
    summary, network = Summary(), session.program.loop.network
    with optional("the multiply-adds could not be counted", listener):
        summary.multiply_adds = _multiply_adds(session.program.model)
    with optional("the gates could not be read", listener):
        if gate_sources(network.model):
            reader = _reader(network)
            summary.gates = list(reader.blocks)
            summary.inactive = gates.inactive_gates(reader, session.splits["test"].images)
    return summary


def sampled(session: Session, test: Subset, listener: Listener) -> GateSamples:
    """`test` has the pixels, where the session may have only a frozen stem's features."""
    rows, network = gates.sample_rows(test.labels), session.program.loop.network
    examples = test.take(rows)
    samples = GateSamples(examples.images, examples.labels, [])
    with optional("the gates could not be read", listener):
        if gate_sources(network.model):
            inputs = session.splits["test"].images[rows]
            samples.maps.extend(gates.gate_maps(_reader(network), inputs, session.program.model))
    with optional("Grad-CAM could not be drawn", listener):
        return replace(samples, grad_cam=grad_cam(session.trained_model(), examples.images, examples.labels))
    return samples


@contextmanager
def optional(failure: str, listener: Listener) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        traceback.print_exc()  # into the run's log
        listener(Notice(f"{failure}: {reason(error)}", "warning"))
