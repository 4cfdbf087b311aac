"""`open_run` and `list_runs`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import overload

from cbam_cli.analysis.comparison import labelled
from cbam_cli.analysis.question import Question
from cbam_cli.analysis.rows import Row, row_named
from cbam_cli.api import options
from cbam_cli.api.run import Run
from cbam_cli.config.matching import Where, all_settings
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.plugins.source_files import Plugin
from cbam_cli.report import listings
from cbam_cli.report.columns import in_order
from cbam_cli.report.display import listening
from cbam_cli.runs.reading import RESULT, read_run
from cbam_cli.runs.records import StoredRun
from cbam_cli.runs.variants import Variants
from cbam_cli.text.words import quoted

SORT_COLUMNS = ("variant", "id", "data", "runs", "mean", "sd", "parameters", "train_seconds", "finished")
SORT_SYNONYMS = {"seeds": "runs", "params": "parameters"}
SORT_SYNONYMS |= dict.fromkeys(["accuracy", "test_accuracy", "test", "score"], "mean")


class RunList(listings.Listing, Sequence[Run]):
    """A sequence of runs, which prints as a table of their variants. `rows` has a dict for each variant."""

    def __init__(self, rows: list[Row], title: str, plugins: tuple[Plugin, ...]) -> None:
        super().__init__([*map(listings.stored_variant, rows)], listings.stored_table(rows, title))
        self._runs = [Run(stored, plugins) for row in rows for stored in row.runs]

    @overload
    def __getitem__(self, index: int) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> list[Run]: ...
    def __getitem__(self, index: int | slice) -> Run | list[Run]:
        return self._runs[index]

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)


def list_runs(
    runs: options.PathLike | None = None,
    *,
    where: options.Assignments = None,
    sort: str | None = None,
    plugin: options.Paths = None,
    quiet: bool = False,
    listener: Listener | None = None,
) -> RunList:
    """The finished runs in a folder.

    Args:
        where: Keeps only the runs with these settings. A list holds alternatives.
        sort: A column such as `"mean"` or `"finished"`, or a config key. A leading `-` puts the largest
            first, as it always is for `"mean"`.
        runs, plugin, quiet, listener: As for `train`.
    """
    root = options.runs_folder(runs)
    if runs is not None and not root.is_dir():
        raise InputError(f"{root}: no such folder")
    with listening(listener, quiet) as listener:
        rows = _stored_rows(root, Where(options.conditions(where)), listener)
    return RunList(_sorted(rows, sort) if sort else rows, f"Runs in {root}", options.plugins(plugin))


def open_run(
    run: options.PathLike,
    *,
    seed: int | None = None,
    runs: options.PathLike | None = None,
    plugin: options.Paths = None,
    quiet: bool = False,
    listener: Listener | None = None,
) -> Run:
    """A finished run.

    Args:
        run: Its folder, a file in it, its id, or its label as `cbam runs` gives it.
        seed: Picks among the seeds of an id or a label. By default, the lowest.
        runs, plugin, quiet, listener: As for `train`.
    """
    name, root = options.path("the run", run), options.runs_folder(runs)
    with listening(listener, quiet) as listener:
        found = (
            _runs_at(name, listener)
            or _runs_at(root / name, listener)
            or _runs_called(str(run), root, listener)
        )
        if not found and name.exists():
            raise InputError(f"{name}: is not a finished run, as it has no {RESULT}")
        if not found:
            raise InputError(
                f"{name}: no such run, as a folder, or as an id or a label in {root}. See `cbam runs`"
            )
        seeds = ", ".join(str(each.result.seed) for each in found)
        chosen = [each for each in found if seed in (None, each.result.seed)]
        if not chosen:
            raise InputError(f"{name}: has no finished run with seed {seed}, only with {seeds}")
        if len(chosen) > 1:
            listener(Notice(f"using {chosen[0].folder}; --seed picks among {seeds}"))
    return Run(chosen[0], options.plugins(plugin))


def _runs_at(path: Path, listener: Listener) -> list[StoredRun]:
    """The seeds of the one variant that `path` is, holds, or lies in."""
    try:
        is_file, is_folder = path.is_file(), path.is_dir()
    except OSError:  # a label may be too long for a file's name
        return []
    if is_file:
        folders = (path.parent, *path.absolute().parents)
        return next(([run] for folder in folders if (run := read_run(folder))), [])
    if not is_folder:
        return []
    if run := read_run(path):
        return [run]
    rows = [row for row in _stored_rows(path, Where(()), listener) if row.runs]
    if len(rows) > 1:
        count, example = sum(len(row.runs) for row in rows), quoted(rows[0].runs[0].folder)
        raise InputError(f"{path}: holds {count:,} runs. Name one, such as {example}")
    return rows[0].runs if rows else []


def _runs_called(name: str, root: Path, listener: Listener) -> list[StoredRun]:
    row = row_named([row for row in _stored_rows(root, Where(()), listener) if row.runs], name, "the run")
    return row.runs if row else []


def _stored_rows(root: Path, where: Where, listener: Listener) -> list[Row]:
    variants = Variants(listener)
    variants.add_folder(root, where)
    where.require_sound_conditions()
    return [row for group in labelled(variants, Question()) for row in group.everyone]


def _sorted(rows: list[Row], order: str) -> list[Row]:
    key = order.removeprefix("-").strip().lower()
    key = SORT_SYNONYMS.get(key, key)
    values = {row: (all_settings(row.spec.config) | listings.stored_variant(row)).get(key) for row in rows}
    if (
        rows
        and key not in SORT_COLUMNS
        and (key in ("config", "seed") or {*map(repr, values.values())} == {"None"})
    ):
        raise InputError(f"--sort must be a config key, or one of {', '.join(SORT_COLUMNS)}; not {order!r}")

    return in_order(rows, list(values.values()), descending=order.startswith("-") or key == "mean")
