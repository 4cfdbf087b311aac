import hashlib
import http.server
import io
import tarfile
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from cbam_cli.data import loading, named
from cbam_cli.data.cluttered import cluttered
from cbam_cli.data.download import Remote, fetch
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.events import Notice, Progress, ignore
from tests.data.samples import X, Y
from tests.helpers import idx


def test_mnist(mnist):
    assert (mnist.train.images.shape, len(mnist.test)) == ((60_000, 28, 28, 1), 10_000)
    assert mnist.test.labels[:5].tolist() == [7, 2, 1, 0, 4]


def test_cluttered_digits_are_fixed_and_hold_their_digit(mnist):
    found = cluttered(mnist.test, "test")
    assert hashlib.sha256(found.images.data).hexdigest()[:16] == "a66c64d48e6290a2"  # else add a revision
    windows = np.lib.stride_tricks.sliding_window_view(found.images[0, ..., 0], (28, 28))
    assert (windows >= mnist.test.images[0, ..., 0]).all(axis=(2, 3)).any()
    assert found.images.sum() > 1.5 * mnist.test.images.sum()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a CIFAR-shaped archive on loopback. Set `cut` to end each answer early."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for label, name in enumerate(["data_batch_2", "data_batch_1", "test_batch"]):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = 3073
            archive.addfile(member, io.BytesIO(bytes([label, *[10] * 1024, *[20] * 1024, *[30] * 1024])))
    body = content.getvalue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if server.cut else body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        files = {"cifar.tar.gz": hashlib.sha256(body).hexdigest()}
        server.remote = Remote("cifar10", f"http://127.0.0.1:{server.server_port}/", files)
        server.requests, server.cut = 0, False
        monkeypatch.setenv("CBAM_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_processes_share_one_download_and_cifar_reads_as_colour(server):
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        assert len(set(pool.map(fetch, [server.remote] * 3))) == 1
    dataset = named.cifar10(ignore, server.remote)
    assert server.requests == 1
    assert (dataset.split("train").labels.tolist(), dataset.split("test").labels.tolist()) == ([1, 0], [2])
    assert dataset.split("train").images[0, 31, 0].tolist() == [10, 20, 30]


def test_a_download_is_announced_and_reports_its_progress(server):
    events = []
    fetch(server.remote, events.append)
    assert events[0].text.startswith("downloading cifar10 from http://127.0.0.1")
    last = [each for each in events if isinstance(each, Progress)][-1]
    assert last.done == last.total > 0
    assert any(isinstance(each, Notice) and each.text.endswith("MB") for each in events)


def test_a_cut_download_says_where_to_put_the_files(server, tmp_path):
    server.cut = True
    with pytest.raises(InputError, match=f"put them in {tmp_path / 'cifar10'}"):
        fetch(server.remote)
    assert not list((tmp_path / "cifar10").iterdir())


def test_a_prefilled_cache_is_checked_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("CBAM_DATA", str(tmp_path))
    (tmp_path / "fashion-mnist").mkdir()
    for name in named.FASHION_MNIST.files:
        (tmp_path / "fashion-mnist" / name).write_bytes(idx(X if "images" in name else Y, zipped=True))
    with pytest.raises(InputError, match="wrong checksum"):
        loading.load(Source("fashion-mnist"))
