"""TensorFlow runs in a child process, which can be killed at once and whose crash is only a failed run.

Calls and answers are pickled over the child's standard input and output. `multiprocessing` would do
the same, but may not start a child from inside a Dask worker, and re-imports the caller's script.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from cbam_cli import framework
from cbam_cli.errors import InputError, RunError
from cbam_cli.runner import Notify, Setup, reason

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Worker:
    """Starts importing TensorFlow at once, so that the caller can load data meanwhile."""

    def __init__(self) -> None:
        self._chatter = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps a stray keras.py in the working folder from being imported.
        command = [sys.executable, "-P", "-c", "from cbam_cli.worker import serve; serve()"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._chatter
        )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self,
        function: Callable[Concatenate[Setup, Notify, Arguments], Result],
        setup: Setup,
        notify: Notify,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        assert self._process.stdin and self._process.stdout
        try:
            _send(self._process.stdin, (function, setup, args, kwargs))
        except OSError:
            raise self._death() from None
        while True:
            try:
                kind, value = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                raise self._death() from None
            if kind == "error":
                raise value
            if kind == "result":
                return value  # type: ignore[no-any-return]
            notify(value)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _death(self) -> RunError:
        status = self._process.wait()
        if status < 0:
            hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
            return RunError(f"its worker was killed by {signal.Signals(-status).name}{hint}")
        self._chatter.seek(0)
        last_lines = self._chatter.read().decode(errors="replace").strip().splitlines()[-1:]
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
    while True:
        _answer(answers, *calls.get())


def _answer(answers: IO[bytes], function: Callable[..., Any], setup: Setup, args: Any, kwargs: Any) -> None:
    try:
        answer = (
            "result",
            function(setup, lambda progress: _send(answers, ("progress", progress)), *args, **kwargs),
        )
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


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=5)  # 5 writes an array straight from its memory
    pipe.flush()
