"""A finished run, as the Python API hands it out."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbam_cli.api import options
from cbam_cli.errors import InputError
from cbam_cli.events import Listener
from cbam_cli.execution.setup import Setup
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.report.display import listening
from cbam_cli.report.presentation import Presentable
from cbam_cli.report.run_tables import summary_table
from cbam_cli.runs.records import StoredRun
from cbam_cli.text.tables import Table
from cbam_cli.text.words import quoted

if TYPE_CHECKING:
    from cbam_cli.api.predicting import Answers
    from cbam_cli.api.showing import Inspection
    from cbam_cli.runs.predictions import Predictions


class Run(Presentable):
    """One config, trained with one seed. It comes from `train`, `open_run` or `list_runs`.

    Attributes:
        folder: Where its files are.
        id: Identifies what was computed. All the seeds of a config share it.
        seed: Its seed.
        config: Every setting, nested as in a YAML file.
        history: A dict of scores for each epoch.
        scores: Those of the last epoch, such as `"test_accuracy"`.
        reused: Whether it was finished before the call that returned it.
    """

    def __init__(self, stored: StoredRun, plugins: tuple[Plugin, ...] = (), reused: bool = True) -> None:
        self._stored, self._plugins, self.reused = stored, plugins, reused
        self.folder: Path = stored.folder
        self.id, self.seed = stored.result.id, stored.result.seed

    @property
    def config(self) -> dict[str, Any]:
        return self._stored.result.config.document()

    @property
    def history(self) -> list[dict[str, float]]:
        return [epoch.model_dump() for epoch in self._stored.result.history]

    @property
    def scores(self) -> dict[str, float]:
        return self._stored.result.scores

    def predict(
        self,
        images: Any,
        *,
        invert: bool = False,
        as_is: bool = False,
        device: str = "auto",
        quiet: bool = False,
        listener: Listener | None = None,
    ) -> "Answers":
        """Each image's class and probability, as a list of dicts.

        Args:
            images: A file, a folder, an array of one image or of several, or a list of these.
            invert: The images are dark ink on light paper, and the training data the opposite.
            as_is: Do not match a drawing's polarity, contrast, size and centring.
            device, quiet, listener: As for `train`.
        """
        from cbam_cli.api.predicting import predict

        with listening(listener, quiet) as listener:
            return predict(self._stored, self._setup(device), images, invert, as_is, listener)

    def predictions(
        self, split: str = "test", *, quiet: bool = False, listener: Listener | None = None
    ) -> "Predictions":
        """The last epoch's answer for each image of the `"test"` or `"validation"` split."""
        from cbam_cli.execution.rescoring import predictions_of
        from cbam_cli.runs.predictions import StoredAnswers

        if split not in self._stored.result.splits[1:]:
            raise InputError(
                f"this run has predictions for {' and '.join(self._stored.result.splits[1:])}, not {split!r}"
            )
        with listening(listener, quiet) as listener:
            return StoredAnswers(
                predictions_of(self._stored, {}, self._plugins, listener), self._stored, split
            ).predictions()

    def show(
        self,
        *,
        set: options.Assignments = None,
        device: str = "auto",
        quiet: bool = False,
        listener: Listener | None = None,
    ) -> "Inspection":
        """Measures the run's gates, and draws them, its curves and its mistakes.

        Args:
            set: `{"data.path": …}`, if the data have moved.
            device, quiet, listener: As for `train`.
        """
        from cbam_cli.api.showing import show

        with listening(listener, quiet) as listener:
            return show(self._stored, self._setup(device), options.changes(set), listener)

    def tables(self) -> list[Table]:
        return [summary_table(self._stored)]

    def as_json(self) -> dict[str, Any]:
        return self._stored.result.as_json() | {"run": str(self.folder), "reused": self.reused}

    def _pictures(self) -> list[bytes]:
        from cbam_cli.report import drawing, run_figures

        with drawing.style():
            return [drawing.png(run_figures.curves(self._stored.result))]

    def _setup(self, device: str) -> Setup:
        from cbam_cli.system.machine import usable_cores

        given = {plugin.digest for plugin in self._plugins}
        for name, digest in self._stored.result.plugins.items():
            if digest not in given:
                problem = "differs from the one that made this run"
                if not given:
                    problem = "made this run, and only that option loads code"
                hint = f"If you trust the run's copy, add --plugin {quoted(self.folder / 'plugin' / name)}"
                raise InputError(f"a --plugin {problem}. {hint}")
        return Setup(options.device(device), usable_cores(), self._plugins)
