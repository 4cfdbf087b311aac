"""The Python API gives what the commands give, and leaves its caller alone."""

import inspect
import json
import operator
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

import cbam_cli
from cbam_cli.events import Progress
from tests.helpers import EXAMPLE_PLUGIN, weights

CALLER = """
import os, signal, sys, cbam_cli
def state():
    return dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
before = state()
run = cbam_cli.train({"data.path": sys.argv[1], "attention.block": "contrast"}, plugin=sys.argv[2])
assert len(run.predict([[[0, 255] * 5] * 9])) == 1
assert state() == before
assert not {"tensorflow", "keras"} & sys.modules.keys()
"""


def test_the_api_and_the_commands_give_equal_results(cbam, digits, quick, mnist):
    events, runs = [], cbam.folder / "by-api"
    run = cbam_cli.train(
        {"data": {"path": digits}, "attention": {"spatial": True}},
        set={"train.epochs": np.int64(2)},
        seed=1,
        runs=runs,
        listener=lambda event: events.append((event, threading.current_thread())),
    )
    record = cbam.json("train", *quick, "--set=attention.spatial=yes", "--seed=1")
    assert (run.id, run.seed, run.config, run.reused) == (record["id"], 1, record["config"], False)
    assert run.scores.items() <= record.items()
    assert weights(run.folder) == weights(cbam.folder / record["run"])
    assert [each.scores for each, _ in events if isinstance(each, Progress) and each.scores] == run.history
    assert {thread for _, thread in events} == {threading.current_thread()}

    assert cbam_cli.open_run(run.id, runs=runs).folder == cbam_cli.list_runs(runs)[0].folder == run.folder
    digit = mnist.test.images[0, ..., 0]
    Image.fromarray(digit).save(file := cbam.folder / "digit.png")
    by_file, *by_arrays = run.predict([file, digit, digit / 255, np.stack([digit] * 3, -1), digit[None]])
    assert by_file == cbam.json("predict", run.id, file)
    assert by_arrays == [by_file | {"image": place} for place in range(1, 5)]

    more = cbam_cli.compare(runs=runs, seeds=2, jobs=1)
    assert more.rows[0]["seeds"] == [1, 2]


def test_a_comparison_is_the_commands_json(cbam, three, monkeypatch):
    monkeypatch.chdir(cbam.folder)
    comparison = cbam_cli.compare(where={"attention.pooling": ["none", "max"]}, margin=2.0, metric="loss")
    options = [
        "--where=attention.pooling=none",
        "--where=attention.pooling=max",
        "--margin=2",
        "--metric=loss",
    ]
    assert comparison.as_json() == cbam.json("compare", *options)
    assert comparison.rows == json.loads((comparison.folder / "table.json").read_text())["variants"]
    assert f"{comparison}\n" == cbam("compare", *options).stdout.rstrip() + "\n"
    assert cbam_cli.list_runs().rows == cbam.json("runs")["variants"]


def test_results_draw_themselves_with_names_as_text(cbam, three, invent):
    folder = invent("name=<b>x</b> model.width=3", [0.9])
    for result in (cbam_cli.open_run(folder), cbam_cli.compare(folder.parent, runs=folder.parent)):
        page = result._repr_html_()
        assert all(text in page for text in ("<table>", "&lt;b&gt;x", "data:image/png"))
        assert "<b>" not in page


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cbam_cli.train({"train": {"epochs": 0}}), "the config: train.epochs must be"),
        (lambda: cbam_cli.train(set={"train.epochs": True}), "train.epochs must be"),
        (lambda: cbam_cli.train(7), "must be a path"),
        (lambda: cbam_cli.compare({}, seeds=0), "--seeds must be"),
        (lambda: cbam_cli.compare({}, epoch=1.5), "--epoch must be"),
        (lambda: cbam_cli.compare({}, format="xml"), "--format must be"),
        (lambda: cbam_cli.open_run("nowhere"), "no such run"),
    ],
)
def test_errors_are_exceptions(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cbam_cli.InputError, match=message):
        call()


def test_data_that_change_between_calls_get_a_new_id(digits, tmp_path):
    arrays, ids = dict(np.load(digits)), set()
    for count in (100, 200):
        np.savez(tmp_path / "d.npz", **{key: each[:count] for key, each in arrays.items()})
        ids.add(cbam_cli.compare({"data.path": tmp_path / "d.npz"}, dry_run=True).rows[0]["id"])
    assert len(ids) == 2


def test_the_callers_process_is_left_alone_even_by_a_plugin(tmp_path, digits):
    result = subprocess.run(
        [sys.executable, "-c", CALLER, digits, EXAMPLE_PLUGIN], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "epoch 10/10" in result.stderr


@pytest.mark.parametrize("name", [*cbam_cli.__all__, "Run.predict", "Run.predictions", "Run.show"])
def test_a_notebook_can_read_each_signature(name):
    member = operator.attrgetter(name)(cbam_cli)
    assert inspect.signature(member.__init__ if inspect.isclass(member) else member).parameters
