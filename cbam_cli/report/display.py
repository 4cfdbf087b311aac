"""Shows a call's events: live bars in a terminal or a notebook, and plain lines anywhere else."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from cbam_cli.events import Event, Listener, Notice, Progress
from cbam_cli.text.words import printable

MOST_BARS = 12
STYLES = {"warning": "yellow", "error": "red"}


@contextmanager
def listening(listener: Listener | None, quiet: bool) -> Iterator[Listener]:
    """The caller's own listener, or else a display that suits where the call was made."""
    if listener:
        yield listener
        return
    with closing(_display(quiet)) as display:
        yield display


def _display(quiet: bool) -> Lines:
    if sys.stderr and sys.stderr.isatty():
        return Terminal(quiet)
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return Notebook(quiet) if hasattr(shell, "kernel") else Lines(quiet)


class Lines:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level in STYLES:
            prefix = "warning: " if event.level == "warning" else ""
            first, *listed = map(printable, event.text.split("\n  "))  # as `screenful` writes them
            self._alert("\n  ".join([prefix + first, *listed]), STYLES[event.level])
        elif isinstance(event, Notice) and not self._quiet:
            self._tell(printable(event.text), is_step=event.level == "step")
        elif isinstance(event, Progress) and not self._quiet:
            self._advance(event)

    def close(self) -> None:
        pass

    def _alert(self, text: str, style: str | None) -> None:
        with suppress(OSError):  # that nobody is listening is no reason to stop training
            print(f"{text}\n", end="", file=sys.stderr, flush=True)

    def _tell(self, text: str, is_step: bool) -> None:
        self._alert(text, None)

    def _advance(self, progress: Progress) -> None:
        pass


class Terminal(Lines):
    def __init__(self, quiet: bool) -> None:
        from rich import progress as bars
        from rich.console import Console

        super().__init__(quiet)
        self._tasks: dict[str, bars.TaskID] = {}
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True, markup=False, emoji=False, highlight=False),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=4,
            speed_estimate_period=600,
        )

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def _alert(self, text: str, style: str | None) -> None:
        with suppress(OSError):
            self._bars.console.print(text, style=style, soft_wrap=True)

    def _tell(self, text: str, is_step: bool) -> None:
        if not is_step:
            self._alert(text, None)

    def _advance(self, progress: Progress) -> None:
        if progress.task not in self._tasks:
            if progress.done >= progress.total:
                return
            self._bars.start()
            self._tasks[progress.task] = self._bars.add_task("", visible=len(self._tasks) <= MOST_BARS)
        task, label = self._tasks[progress.task], printable(progress.label)
        self._bars.update(task, description=label, completed=progress.done, total=progress.total)
        if progress.done >= progress.total:
            self._bars.remove_task(self._tasks.pop(progress.task))


class Notebook(Lines):
    """One piece of HTML that is replaced as the work goes on, so no widget need be installed."""

    REDRAW_SECONDS = 0.25

    def __init__(self, quiet: bool) -> None:
        super().__init__(quiet)
        self._lines: deque[str] = deque(maxlen=12)
        self._bars: dict[str, Progress] = {}
        self._handle, self._drawn_at = None, 0.0

    def close(self) -> None:
        self._bars.clear()
        if self._handle:
            self._draw()

    def _tell(self, text: str, is_step: bool) -> None:
        if not is_step:
            self._lines.append(text)
            self._draw()

    def _advance(self, progress: Progress) -> None:
        is_new, self._bars[progress.task] = progress.task not in self._bars, progress
        if progress.done >= progress.total:
            del self._bars[progress.task]
        if is_new or time.monotonic() - self._drawn_at > self.REDRAW_SECONDS:
            self._draw()

    def _draw(self) -> None:
        from cbam_cli.report.html import rendered

        page = {"text/html": rendered("progress", lines=self._lines, bars=[*self._bars.values()][:MOST_BARS])}
        if self._handle:
            self._handle.update(page, raw=True)
        else:
            self._handle = sys.modules["IPython"].display.display(page, raw=True, display_id=True)
        self._drawn_at = time.monotonic()
