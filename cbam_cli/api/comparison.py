"""A finished comparison, as the Python API hands it out."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from cbam_cli.analysis.comparison import Group
from cbam_cli.events import Listener, Notice
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.report.comparison_tables import csv_rows, document_of, print_table_of, table_of
from cbam_cli.report.file_names import MOST_DRAWN, report_files
from cbam_cli.report.presentation import Presentable
from cbam_cli.system.files import write_text
from cbam_cli.text.tables import Table

FILES = {"markdown": "table.md", "csv": "table.csv", "json": "table.json", "latex": "table.tex"}


class Comparison(Presentable):
    """Variants tested against a baseline. It comes from `compare`.

    Attributes:
        rows: A plain dict for each variant, as the JSON's `variants`. `pandas.DataFrame` takes them.
        failed: A plain dict for each run that failed or is unfinished.
        failures: How many runs failed in this call. If any did, the command exits with 1.
        folder: Where the tables and the report were saved.
    """

    def __init__(self, groups: list[Group], folder: Path, failures: int, columns: Sequence[str] = ()) -> None:
        self._columns = columns
        self._groups, self.folder, self.failures = groups, folder, failures
        self._document: dict[str, Any] = document_of(groups) | {"output": str(folder)}
        self.rows: list[dict[str, Any]] = self._document["variants"]
        self.failed: list[dict[str, Any]] = self._document["failed"]

    def tables(self) -> list[Table]:
        return self._tables

    def as_json(self) -> dict[str, Any]:
        return self._document

    @cached_property
    def _tables(self) -> list[Table]:
        return [table_of(group, self._columns) for group in self._groups]

    def _print_tables(self) -> list[Table]:
        return [
            print_table_of(group, self._columns, f"-{number}" if len(self._groups) > 1 else "")
            for number, group in enumerate(self._groups, 1)
        ]

    def _json_text(self) -> str:
        return json.dumps(self._document, indent=1, allow_nan=False) + "\n"

    def _csv_rows(self) -> list[dict[str, Any]]:
        return csv_rows(self._groups, self._document, self._columns)

    def _pictures(self) -> list[bytes]:
        from cbam_cli.report import drawing, study_figures

        with drawing.style():
            drawable = [group for group in self._groups if 1 < len(group.rows) <= MOST_DRAWN]
            return [drawing.png(study_figures.differences(group)) for group in drawable]

    def _save(self) -> None:
        """An earlier report stays only if it is still true."""
        texts = {file: self.text(format) for format, file in FILES.items()}
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._is_saved_as(texts[FILES["json"]]):
            for stale in report_files(self.folder):
                stale.unlink(missing_ok=True)
        for file, text in texts.items():
            write_text(self.folder / file, text)

    def _is_saved_as(self, json_text: str) -> bool:
        try:
            saved = json.loads((self.folder / FILES["json"]).read_bytes())
            # The same folder may have been reached by another path.
            return bool(saved | {"output": str(self.folder)} == json.loads(json_text))
        except OSError, ValueError, TypeError:
            return False

    def _report(self, command: str, device: str, plugins: tuple[Plugin, ...], listener: Listener) -> None:
        from cbam_cli.execution.timing import timed
        from cbam_cli.report.page import write_report

        runs = [row.runs[0] for group in self._groups if len(group.rows) <= MOST_DRAWN for row in group.rows]
        timings = timed(runs, device, plugins, listener)
        for problem in write_report(self._groups, self._tables, self.folder, command, timings):
            listener(Notice(problem, "warning"))
