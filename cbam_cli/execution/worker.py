"""TensorFlow runs in a child process, which can be killed at once and whose crash is only a failed run.

Calls and answers are pickled over the child's standard input and output. `multiprocessing` would do
the same, but may not start a child from inside a Dask worker, and re-imports the caller's script.
"""

import mmap
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Concatenate

from cbam_cli.errors import InputError, RunError, reason
from cbam_cli.events import Listener
from cbam_cli.execution import framework
from cbam_cli.execution.setup import Setup


class Worker:
    """Starts importing TensorFlow at once, so that the caller can load data meanwhile."""

    def __init__(self) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps a stray keras.py in the working folder from being imported.
        command = [sys.executable, "-P", "-c", "from cbam_cli.execution.worker import serve; serve()"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr
        )
        self._is_ready = False

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call[**Arguments, Answer](
        self,
        function: Callable[Concatenate[Setup, Listener, Arguments], Answer],
        setup: Setup,
        listener: Listener,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Answer:
        # A thread does the talking, since Ctrl-C cannot interrupt a pipe on Windows.
        messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        request = (function, setup, args, kwargs)
        threading.Thread(target=self._converse, args=(request, messages), daemon=True).start()
        while True:
            kind, value = messages.get()
            if kind == "error":
                raise value
            if kind == "result":
                return value  # type: ignore[no-any-return]
            listener(value)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._process.stdin, self._process.stdout, self._stderr):
            with suppress(OSError):  # what is left in a buffer has nowhere to go
                assert file
                file.close()

    def _converse(self, request: Any, messages: queue.SimpleQueue[tuple[str, Any]]) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            # A request names files in the cache, which might be gone by the end of a slow start.
            self._is_ready = self._is_ready or pickle.load(self._process.stdout)
            _send(self._process.stdin, request)
            while (message := pickle.load(self._process.stdout))[0] == "event":
                messages.put(message)
        except OSError, EOFError, ValueError, pickle.UnpicklingError:  # a closed file is a ValueError
            message = "error", self._death()
        except Exception as error:
            message = "error", error
        messages.put(message)

    def _death(self) -> RunError:
        status = self._process.wait()
        if status < 0:
            hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
            return RunError(f"its worker was killed by {signal.Signals(-status).name}{hint}")
        last_lines = []
        with suppress(ValueError):  # closed by `stop`
            self._stderr.seek(0)
            last_lines = self._stderr.read().decode(errors="replace").strip().splitlines()[-1:]
        return RunError(": ".join([f"its worker ended with status {status}", *last_lines]))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    # The pipes move off the standard descriptors, which libraries and plug-ins feel free to use.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    framework.start()  # first, since unpickling imports too, and two threads must not import NumPy at once
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    _send(answers, True)
    while True:
        _answer(answers, *calls.get())


def _answer(answers: IO[bytes], function: Callable[..., Any], setup: Setup, args: Any, kwargs: Any) -> None:
    try:
        answer = "result", function(setup, lambda event: _send(answers, ("event", event)), *args, **kwargs)
    except Exception as error:
        answer = "error", (InputError if isinstance(error, InputError) else RunError)(reason(error))
    _send(answers, answer)


def _listen(requests: IO[bytes], calls: queue.SimpleQueue[Any]) -> None:
    """The pipe closes however the parent dies, so no worker lingers or keeps its lock."""
    try:
        while True:
            calls.put(pickle.load(requests))
    except Exception as error:
        print(reason(error), file=sys.stderr, flush=True)
    finally:
        os._exit(1)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """An array that is a whole mapped file travels as its path."""
        is_mapped = type(value).__name__ == "memmap" and isinstance(value.base, mmap.mmap)
        if is_mapped and value.mode == "r" and os.path.exists(value.filename):
            return sys.modules["numpy"].load, (value.filename, "r")
        return NotImplemented


def _send(pipe: IO[bytes], message: Any) -> None:
    _Pickler(pipe, protocol=5).dump(message)  # 5 writes an array straight from its memory
    pipe.flush()
