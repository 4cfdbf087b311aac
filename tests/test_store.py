import errno
import fcntl

import numpy as np
import pytest

from cbam_cli.locks import locked
from cbam_cli.store import checkpoint
from cbam_cli.store.attempt import Attempt
from tests.helpers import invent_runs


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_no_obstacle(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locked(tmp_path / "seed-0") as first, locked(tmp_path / "seed-0") as second:
        assert (first, second) == (False, False)


def test_without_a_lock_the_first_attempt_to_publish_stands(tmp_path):
    attempts = [Attempt(tmp_path / "runs/v/seed-0", {}, has_lock=False) for _ in range(2)]
    for attempt, score in zip(attempts, (0.8, 0.9), strict=True):
        made = invent_runs(tmp_path / str(score), [], [score])
        (made / "seed-0/result.json").rename(attempt.folder / "result.json")
    assert [each.publish(force=False).record["test_accuracy"] for each in attempts] == [0.8, 0.8]
    assert [each.name for each in (tmp_path / "runs/v").iterdir()] == ["seed-0"]


def test_a_checkpoint_is_used_only_whole_and_in_its_own_format(tmp_path):
    attempt = Attempt(tmp_path / "seed-0", {}, has_lock=True)
    checkpoint.save(attempt, [{"epoch": 1}], [np.arange(3)], "BatchLast")
    history, [state] = checkpoint.load(attempt.checkpoint, "BatchLast")
    assert (history, state.tolist()) == ([{"epoch": 1}], [0, 1, 2])
    assert checkpoint.load(attempt.checkpoint, "Layout") is None
    attempt.checkpoint.write_bytes(attempt.checkpoint.read_bytes()[:100])
    assert checkpoint.load(attempt.checkpoint, "BatchLast") is None
