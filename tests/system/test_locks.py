import errno
import fcntl

import pytest

from cbam_cli.system.locks import locked


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_no_obstacle(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locked(tmp_path / "seed-0") as first, locked(tmp_path / "seed-0") as second:
        assert (first, second) == (False, False)
