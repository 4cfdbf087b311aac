"""A paper's methods paragraph, written from what the runs stored. It states only what holds for them all."""

from collections.abc import Callable

from cbam_cli.analysis.comparison import FOLDS_WIDENING, Group
from cbam_cli.analysis.rows import Row
from cbam_cli.analysis.statistics import ALPHA
from cbam_cli.report.citations import cite
from cbam_cli.report.model_methods import block, network, placement, recipe, tuning, untuned
from cbam_cli.report.run_notes import copies_found
from cbam_cli.text.words import capitalised, dimensions, listed, plural, printable, value_text

MOST_RECIPES = 2
GRAD_CAM = f"Grad-CAM{cite('selvaraju2017gradcam')} was taken on each trained model's last map of features."
USES = {"train": "training", "validation": "validation", "test": "testing"}


def methods(group: Group, has_grad_cam: bool) -> str:
    """With the marks of `cite`."""
    rows = group.rows
    sentences = [
        _data(group),
        *_copies(rows),
        *_by_row(rows, _splits),
        *_by_row(rows, network),
        _variants(rows),
        *_by_row([row for row in rows if row.spec.block_label != "none"], placement),
        *_recipes(rows),
        *_by_row([row for row in rows if row.tuned], tuning, are_all=all(row.tuned for row in rows)),
        *_by_row(rows, _seeds),
        *_test(group),
        *([GRAD_CAM] if has_grad_cam else []),
        _software(rows),
    ]
    return " ".join(sentences)


def _by_row(rows: list[Row], describe: Callable[[Row], str], are_all: bool = True) -> list[str]:
    """One sentence if the rows agree, and otherwise one for each set of rows that do."""
    alike: dict[str, list[Row]] = {}
    for row in rows:
        alike.setdefault(describe(row), []).append(row)
    if len(alike) == 1 and are_all:
        return [f"{capitalised(text)}." for text in alike]
    return [f"For {listed([_name(row) for row in each])}, {text}." for text, each in alike.items()]


def _name(row: Row) -> str:
    return printable(row.label)


def _data(group: Group) -> str:
    data = group.rows[0].result.data
    total = sum(map(sum, data.given_counts.values()))
    images = f"{total:,} images in " if total else ""
    return f"The data set, {printable(group.data)}, has {images}{len(data.classes):,} classes."


def _copies(rows: list[Row]) -> list[str]:
    data = rows[0].result.data
    return copies_found(data) if data.copies else []


def _splits(row: Row) -> str:
    data, settings = row.result.data, row.spec.config.data
    sizes = {split: sum(counts) for split, counts in data.class_counts.items()}
    how = "used at" if settings.size == "original" else "resized to"
    clauses, together = [f"images were {how} {dimensions(data.image_shape[:2])} pixels"], []
    if data.copies and settings.duplicates == "drop":
        together.append("copies")
    elif data.copies:
        clauses.append("copies were left to cross the splits")
    if data.groups:
        together.append(f"each of {plural(data.groups, 'group')}")
    if settings.folds:
        folds = f"{settings.folds} stratified folds, drawn anew for each seed"
        clauses.append(f"all {sizes['test']:,} images were cross-validated in {folds}")
        if settings.validation:
            clauses.append(
                f"about {100 * settings.validation:g}% of the training images were held out for validation"
            )
        if settings.train_size != "all":
            clauses.append(f"each model trained on {settings.train_size:,} images")
    else:
        clauses.append(
            listed([f"{sizes[split]:,} were for {use}" for split, use in USES.items() if split in sizes])
        )
    if together:
        clauses.append(f"{listed(together)} stayed on one side of every split")
    if data.dropped:
        clauses.append(f"to that end {plural(data.dropped, 'image')} had been removed")
    return "; ".join(clauses)


def _variants(rows: list[Row]) -> str:
    blocks = list(dict.fromkeys(map(block, rows)))
    return f"We compared {listed(blocks)}." if len(blocks) > 1 else f"Every model had {blocks[0]}."


def _recipes(rows: list[Row]) -> list[str]:
    """A sweep of many recipes gets one sentence for what they share."""
    recipes = {row: untuned(row, "train") for row in rows}
    sentences = _by_row(rows, lambda row: recipe(row, recipes[row]))
    if len(sentences) <= MOST_RECIPES:
        return sentences
    shared = {
        key: value
        for key, value in recipes[rows[0]].items()
        if all(each.get(key) == value for each in recipes.values())
    }
    varied = []
    for key in dict.fromkeys(key for each in recipes.values() for key in each if key not in shared):
        values = dict.fromkeys(value_text(each.get(key, "tuned")) or "none" for each in recipes.values())
        varied.append(f"{key.replace('_', ' ')} ({'; '.join(values)})")
    return [*_by_row(rows, lambda row: recipe(row, shared)), f"The variants differed in {listed(varied)}."]


def _seeds(row: Row) -> str:
    failed = sum(map(bool, row.variant.failures.values()))
    text = (
        f"scores are means over {plural(len(row.runs), 'seed')}"
        if len(row.runs) > 1
        else "scores are of one seed"
    )
    return text + (f", leaving out {failed:,} that failed" if failed else "")


def _test(group: Group) -> list[str]:
    rows = [row for row in group.rows if row.judgement.test]
    if not rows:
        return ["No difference was tested."]
    against = f"the baseline ({_name(rows[0].baseline)})"
    if len({row.baseline for row in rows}) > 1:
        against = "a baseline that differed from it in attention alone"
    is_complete = all(row in rows or row.baseline is row for row in group.rows)
    whose = "each variant" if is_complete else listed([*map(_name, rows)])
    margin = group.question.margin
    within = f"±{margin:g} points" if group.question.measure.unit else f"±{margin / 100:g}"
    return [
        f"The {group.question.title} of {whose} was tested against {against}.",
        *_by_row(rows, _interval),
        f"Two-sided p values were adjusted by Holm's method{cite('holm1979sequential')} "
        f"over {plural(len(rows), 'comparison')}, and judged at {ALPHA}; "
        f"otherwise an interval within {within} counted as equivalence.",
    ]


def _interval(row: Row) -> str:
    is_paired = row.judgement.test and row.judgement.test.paired
    over_seeds = "a paired t interval over the seeds" if is_paired else "Welch's interval over the seeds"
    if not row.covers_images:
        return f"the 95% interval is {over_seeds}"
    details = ["seeds as the readers", f"Hillis's degrees of freedom{cite('hillis2007freedom')}"]
    if row.spec.config.data.folds:
        details.append(f"the images' variance multiplied by {FOLDS_WIDENING} for cross-validation")
    return (
        f"the 95% interval is the wider of {over_seeds} and one that also covers the choice of images, by a "
        f"jackknife in the model for reader studies{cite('obuchowski1995readers')}, with {listed(details)}"
    )


def _software(rows: list[Row]) -> str:
    results = [run.result for row in rows for run in row.runs]
    names = {"cbam": "cbam", "tensorflow": "TensorFlow", "keras": "Keras"}
    versions = {
        name: sorted({each.versions[key] for each in results if key in each.versions})
        for key, name in names.items()
    }
    used = [f"{name} {' or '.join(found)}" for name, found in versions.items() if found]
    hardware = sorted({printable(each.hardware) for each in results})
    return f"Training ran in {listed(used)}, on {listed(hardware)}."
