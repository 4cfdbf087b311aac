"""What every result can do: be printed in each format, and draw itself in a notebook."""

import json
from abc import ABC, abstractmethod
from typing import Any

from cbam_cli.errors import InputError
from cbam_cli.text.latex import as_latex
from cbam_cli.text.tables import Table, as_csv, as_markdown, as_plain

FORMATS = ("table", "json", "csv", "markdown", "latex")


class Presentable(ABC):
    format = "table"  # of `print(result)`

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def as_json(self) -> Any:
        """The plain data that `--format json` prints."""

    def text(self, format: str = "table") -> str:
        """As the command prints it with this `--format`."""
        format = known_format(format)
        if format == "json":
            return self._json_text()
        if format == "csv":
            return as_csv(self._csv_rows())
        if format == "latex":
            return "\n".join(map(as_latex, self._print_tables()))
        return "\n".join(map(as_plain if format == "table" else as_markdown, self.tables()))

    def __repr__(self) -> str:
        return self.text(self.format).rstrip()

    def _print_tables(self) -> list[Table]:
        return self.tables()

    def _json_text(self) -> str:
        return json.dumps(self.as_json(), allow_nan=False) + "\n"

    def _csv_rows(self) -> list[dict[str, Any]]:
        return [
            dict(zip(table.header, row, strict=True)) for table in self.tables()[:1] for row in table.rows
        ]

    def _pictures(self) -> list[bytes]:
        """As PNG."""
        return []

    def _repr_html_(self) -> str:
        from cbam_cli.report.html import rendered

        return rendered("notebook", tables=self.tables(), pictures=self._pictures())


def known_format(format: str) -> str:
    if str(format).lower() not in FORMATS:
        raise InputError(f"--format must be one of {', '.join(FORMATS)}, not {format!r}")
    return format.lower()
