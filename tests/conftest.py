import os
import random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
from cbam_cli.training.fast.flags import set_flags
from tests.helpers import NONE, Cbam, invent_runs

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
for name in ("CBAM_RUNS", "CBAM_DATA", "CBAM_CHECKPOINT_SECONDS", "FORCE_COLOR"):
    os.environ.pop(name, None)
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the expected results are a CPU's
os.environ.pop("XLA_FLAGS", None)
set_flags()  # for TensorFlow in this process; commands set their own


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def seeded_weights():
    random.seed(0)  # Keras seeds its initializers from this generator


@pytest.fixture
def cbam(tmp_path):
    with Cbam(tmp_path) as command:
        yield command


@pytest.fixture(scope="session")
def mnist():
    dataset = load(Source("mnist"))
    return SimpleNamespace(dataset=dataset, train=dataset.split("train"), test=dataset.split("test"))


@pytest.fixture(scope="session")
def digits(mnist, tmp_path_factory):
    """A small .npz of real digits, for runs that take moments."""
    path = tmp_path_factory.mktemp("data") / "digits.npz"
    train, test = mnist.train.take(np.arange(640)), mnist.test.take(np.arange(200))
    np.savez(path, x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)
    return path


@pytest.fixture(scope="session")
def quick(digits):
    return [f"--set=data.path={digits}", "--set=train.epochs=2"]


@pytest.fixture
def invent(cbam):
    return lambda sets, scores, **changes: invent_runs(cbam.folder / "runs", sets.split(), scores, **changes)


@pytest.fixture
def three(invent):
    """Three stored variants of four seeds. Returns the folder of the one without attention."""
    invent("attention.pooling=max", [0.9801, 0.9822, 0.9808, 0.9833], inactive=["channel"])
    invent("attention.pooling=avg attention.spatial=true attention.reduction=4", [0.96, 0.98, 0.97, 0.99])
    return invent("attention.pooling=none", NONE)
