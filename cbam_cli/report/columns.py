"""The columns that a comparison's main table can have, and its order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from cbam_cli.analysis.rows import Row
from cbam_cli.config.matching import all_settings
from cbam_cli.errors import InputError
from cbam_cli.metrics import METRICS
from cbam_cli.report import sentences
from cbam_cli.runs.records import Spec
from cbam_cli.text.words import percent, setting_text, value_text


@dataclass(frozen=True)
class Column:
    header: str
    cell: Callable[[Row], str]
    keys: tuple[str, ...]  # in the JSON and the CSV; the first is what it sorts by
    is_text: bool = False


def score_cell(row: Row) -> str:
    if not row.scores:
        return ""
    return " ± ".join(row.question.measure.shown(each) for each in (row.mean, row.sd) if each is not None)


def _difference(row: Row) -> str:
    difference = row.judgement.difference
    return "" if difference is None else row.question.measure.shown(difference, "+")


def _interval(row: Row) -> str:
    test, shown = row.judgement.test, row.question.measure.shown
    return f"{shown(test.low, '+')}, {shown(test.high, '+')}" if test else ""


def _p(row: Row) -> str:
    p = row.judgement.p_adjusted
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def _tuned(row: Row) -> str:
    return " ".join(setting_text(key.rpartition(".")[2], value) for key, value in row.tuned.items())


def count_cell(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


COLUMNS = {
    "variant": Column("variant", lambda row: row.label, ("variant",), is_text=True),
    "score": Column("", score_cell, ("mean", "sd")),  # the question gives its header
    "diff": Column("diff", _difference, ("difference",)),
    "interval": Column("95% interval", _interval, ("ci_low", "ci_high")),
    "verdict": Column("verdict", sentences.verdict_text, ("verdict",), is_text=True),
    "p": Column("p", _p, ("p_adjusted",)),
    "tuned": Column("tuned", _tuned, ("tuned",), is_text=True),
    "seeds": Column("seeds", lambda row: str(len(row.runs)), ("runs",)),
    "train_accuracy": Column("train %", lambda row: percent(row.train_accuracy), ("train_accuracy",)),
    "params": Column("params", lambda row: count_cell(row.result.parameters), ("parameters",)),
    "multiply_adds": Column(
        "mult-adds", lambda row: count_cell(row.result.multiply_adds), ("multiply_adds",)
    ),
    "train_seconds": Column("train s", lambda row: f"{row.train_seconds:.1f}", ("train_seconds",)),
    "inactive": Column("inactive", lambda row: str(row.inactive_count or ""), ("inactive",)),
    "settings": Column("settings", lambda row: row.details, ("settings",), is_text=True),
    "against": Column("against", lambda row: row.baseline.label, ("baseline",), is_text=True),
    "id": Column("id", lambda row: row.spec.id, ("id",), is_text=True),
}
ON_SCREEN = [name for name in COLUMNS if name not in ("against", "id")]
IN_PRINT = ["variant", "score", "diff", "interval", "p", "verdict"]
SYNONYMS = {
    **{
        each.header.replace(" ", "_").replace("-", "_"): name for name, each in COLUMNS.items() if each.header
    },
    **{key: name for name, each in COLUMNS.items() for key in each.keys},
    "precision": "macro_precision",
    "recall": "balanced_accuracy",
    "f1": "macro_f1",
    "auc": "auroc",
    "specificity": "macro_specificity",
    "ci": "interval",
}


def known_columns(option: str, typed: Iterable[str], specs: Iterable[Spec]) -> list[str]:
    """A column may also be any metric, or any config key."""
    settings = {key for spec in specs for key in (*all_settings(spec.config), *spec.config.study.tune)} - {
        "seed",
        "name",
    }
    names = []
    for each in typed:
        name = each.strip().lower().replace("-", "_").replace(" ", "_")
        names.append(SYNONYMS.get(name, name))
        if names[-1] not in {*COLUMNS, *METRICS, *settings}:
            raise InputError(
                f"{option} takes a metric, a config key, or any of {', '.join(COLUMNS)}; not {each!r}"
            )
    return list(dict.fromkeys(names))


def column(name: str) -> Column:
    if name in COLUMNS:
        return COLUMNS[name]
    if name in METRICS:
        return Column(
            f"{METRICS[name].title} {METRICS[name].unit}".strip(),
            lambda row: score_cell(row.asking(name)),
            (name,),
        )
    return Column(
        name.rpartition(".")[2],
        lambda row: "" if (found := extra(row, name)) is None else value_text(found),
        (name,),
        is_text=True,
    )


def extra(row: Row, name: str) -> Any:
    """The value of a metric or of a config key."""
    if name in METRICS:
        return row.asking(name).mean if row.asking(name).scores else None
    return (all_settings(row.spec.config) | row.tuned).get(name)


def in_order[Item](items: Sequence[Item], values: Sequence[Any], descending: bool) -> list[Item]:
    """Numbers come before text, and items without a value last."""

    def rank(pair: tuple[Item, Any]) -> tuple[Any, ...]:
        return (0, pair[1]) if isinstance(pair[1], int | float) else (1, str(pair[1]))

    pairs = list(zip(items, values, strict=True))
    known = sorted((pair for pair in pairs if pair[1] is not None), key=rank, reverse=descending)
    return [item for item, _ in known] + [item for item, value in pairs if value is None]
