"""`check`."""

import re
from contextlib import closing
from pathlib import Path
from typing import Any

from cbam_cli.api import options
from cbam_cli.data.audit import Audit
from cbam_cli.events import Listener, Notice
from cbam_cli.execution.resolving import Resolver
from cbam_cli.report import audit_tables, drawing
from cbam_cli.report.audit_figure import audit_figure
from cbam_cli.report.display import listening
from cbam_cli.report.presentation import Presentable
from cbam_cli.runs.identity import fingerprint
from cbam_cli.system.files import require_writable, write_json
from cbam_cli.text.tables import Table


class Check(Presentable):
    """What is in the data, and what is wrong with it. It comes from `check`.

    Attributes:
        classes: The classes' names.
        counts: For each split, the number of images in each class.
        copies: How many `"test"` and `"validation"` images have a copy in training.
        problems: Why training would be refused, such as each unreadable file.
        picture: The path of a picture of examples and of suspect pairs.
    """

    def __init__(self, audit: Audit, picture: Path) -> None:
        self._document: dict[str, Any] = audit_tables.document_of(audit) | {"picture": str(picture)}
        self._table, self.picture, self.problems = (
            audit_tables.table_of(audit, self._document),
            picture,
            audit.problems,
        )
        self.classes, self.counts, self.copies = (
            self._document[key] for key in ("classes", "counts", "copies")
        )

    def tables(self) -> list[Table]:
        return [self._table]

    def as_json(self) -> dict[str, Any]:
        return self._document

    def _pictures(self) -> list[bytes]:
        return [self.picture.read_bytes()]


def check(
    config: options.ConfigLike | None = None,
    *,
    set: options.Assignments = None,
    runs: options.PathLike | None = None,
    plugin: options.Paths = None,
    quiet: bool = False,
    listener: Listener | None = None,
) -> Check:
    """Audits the data of a config or a study, and trains nothing. The arguments are as for `train`.

    Example:
        cbam_cli.check({"data.path": "scans"}).copies["test"]
    """
    root = options.runs_folder(runs)
    require_writable(root / "checks")
    with listening(listener, quiet) as listener:
        with closing(Resolver(root, options.plugins(plugin), listener)) as resolver:
            data, *others = resolver.data_sections(options.written(config), options.changes(set))
        if others:
            listener(Notice("this study varies its data; only its first variant's are checked", "warning"))
        audit = Audit(data, listener)
        name = re.sub(r"[^\w+-]+", "-", audit.source.title).strip("-")[:40] or "data"
        folder = root / "checks" / f"{name}-{fingerprint([audit.dataset.digest, data.model_dump()])[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        with drawing.style():
            result = Check(audit, drawing.save(audit_figure(audit), folder / "check.png"))
        write_json(folder / "check.json", result.as_json())
        listener(Notice(f"saved {result.picture}, and every pair of copies in check.json beside it"))
    return result
