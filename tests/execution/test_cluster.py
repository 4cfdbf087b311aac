"""A real scheduler and real workers on loopback, in folders of their own."""

import json
import os
import shutil
import socket
import sys

import psutil
import pytest

from tests.helpers import EXAMPLE_PLUGIN, Cbam, read_until, wait_for, without_times

STUDY = """
data: {path: digits.npz, folds: 2}
train: {epochs: 20}
study:
  seeds: 3
  variants:
    none: {attention.pooling: none}
    mine: {attention.block: contrast}
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        self._start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")
        wait_for(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def _start(self, *arguments, env=None):
        log = self.folder / f"{len(self.processes)}.log"
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host=127.0.0.1",
            "--no-dashboard",
            f"--scheduler-file={self.file}",
        ]
        with log.open("w") as file:
            environment = os.environ | {"TMPDIR": str(self.folder)} | (env or {})
            self.processes.append(psutil.Popen(command, cwd=self.folder, stderr=file, env=environment))
        return log

    def add_worker(self, name, env=None):
        log = self._start(
            "worker",
            "--nthreads=1",
            "--no-nanny",
            "--dashboard-address=127.0.0.1:0",
            f"--name={name}",
            env=env,
        )
        wait_for(lambda: "Registered to" in log.read_text())
        return self.processes[-1]


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.processes:
        if process.poll() is None:
            process.kill()


@pytest.fixture(scope="module")
def local(tmp_path_factory, digits):
    cbam = Cbam(tmp_path_factory.mktemp("local"))
    shutil.copy(digits, cbam.folder)
    arguments = ["compare", cbam.write("s.yaml", STUDY), "--plugin", EXAMPLE_PLUGIN]
    return arguments, without_times(cbam.json(*arguments))


def test_the_table_is_the_local_one_though_a_client_and_a_worker_are_killed(cbam, cluster, local):
    arguments, table = local
    doomed, _ = cluster.add_worker("first"), cluster.add_worker("second")
    client = cbam.start(*arguments, "--cluster", cluster.address)
    read_until(client.stderr, "done")
    client.kill()
    assert 1 <= len(cbam.finished()) < 6

    client = cbam.start(*arguments, "--cluster", cluster.file, "--format=json")
    read_until(client.stderr, "missing")
    wait_for(
        lambda: any(
            file.path.endswith("train.log") for child in doomed.children() for file in child.open_files()
        )
    )
    doomed.kill()
    stdout, stderr = client.communicate(timeout=300)
    assert client.returncode == 0, stderr
    assert without_times(json.loads(stdout)) == table
    assert all((each.parent / "fold-2/model.keras").exists() for each in cbam.finished())


def test_a_failed_run_comes_back_with_its_log(cbam, cluster, quick):
    cluster.add_worker("only")
    found = cbam.json(
        "compare",
        cbam.write("c.yaml", "train.learning_rate: 1e30"),
        *quick,
        "--cluster",
        cluster.address,
        status=1,
    )
    assert "NaN" in found["failed"][0]["error"]
    [log] = cbam.folder.glob("runs/*/.seed-*/train.log")
    assert "NaN" in log.read_text()


def test_a_worker_without_a_network_gets_pretrained_weights_from_the_client(cbam, cluster, quick):
    cluster.add_worker("offline", {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(cluster.folder / "hub")})
    config = cbam.write("c.yaml", "attention: none\nmodel: {backbone: mobilenetv2, freeze: all}")
    arguments = ["compare", config, *quick, "--seeds=1", "--set=data.size=48", "--cluster", cluster.address]
    assert cbam.json(*arguments)["variants"][0]["scores"][0] > 0.3


def test_a_worker_with_another_version_is_refused_by_name(cbam, cluster, quick):
    cbam.write("old/cbam_cli/__init__.py", "__version__ = '0.0.1'")
    cluster.add_worker("veteran", {"PYTHONPATH": str(cbam.folder / "old"), "PYTHONDONTWRITEBYTECODE": "1"})
    message = cbam.refusal("compare", cbam.write("c.yaml", ""), *quick, "--cluster", cluster.address)
    assert "worker veteran" in message
    assert "cbam 0.0.1" in message


def test_a_worker_on_another_python_is_refused_in_a_line(cbam, cluster, quick):
    preload = """
import distributed.versions
info = distributed.versions.get_system_info() | {"python": "3.99.0.final.0"}
distributed.versions.get_system_info = lambda: info
"""
    cluster.add_worker(
        "future", {"DASK_DISTRIBUTED__WORKER__PRELOAD": repr([str(cbam.write("p.py", preload))])}
    )
    [line] = cbam.refusal(
        "compare", cbam.write("c.yaml", ""), *quick, "--cluster", cluster.address
    ).splitlines()
    assert "has Python 3.99" in line


def test_no_scheduler_and_no_dask_are_refused(cbam):
    arguments = ["compare", cbam.write("c.yaml", ""), "--cluster"]
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "cannot be reached" in cbam.refusal(*arguments, address)
        tls_only = {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
        [line] = cbam.refusal(*arguments, address, env=tls_only).splitlines()
        assert "tls://" in line
        assert "neither an address" in cbam.refusal(*arguments, "missing.json")
        cbam.write("hidden/distributed.py", "raise ImportError")
        env = {"PYTHONPATH": str(cbam.folder / "hidden"), "PYTHONDONTWRITEBYTECODE": "1"}
        assert "[cluster]" in cbam.refusal(*arguments, address, env=env)
