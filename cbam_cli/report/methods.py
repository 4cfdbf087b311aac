"""A paper's methods paragraph, written from what the runs stored. It states only what holds for them all."""

from collections.abc import Callable
from typing import Any

from cbam_cli.analysis.comparison import FOLDS_WIDENING, Group
from cbam_cli.analysis.rows import Row
from cbam_cli.analysis.statistics import ALPHA
from cbam_cli.config.matching import all_settings
from cbam_cli.plugins import BACKBONES, BLOCKS
from cbam_cli.report.citations import cite
from cbam_cli.report.run_notes import copies_found
from cbam_cli.text.words import capitalised, dimensions, listed, plural, printable, setting_text, value_text

MOST_RECIPES = 2
OPTIMIZERS = {
    "adam": "Adam" + cite("kingma2015adam"),
    "adamw": "AdamW" + cite("loshchilov2019adamw"),
    "sgd": "SGD at a momentum of 0.9",
}
AUGMENTATIONS = {
    "shift": "shifts",
    "flip": "horizontal flips",
    "flip-vertical": "vertical flips",
    "rotate": "rotations",
    "zoom": "zooms",
}


def methods(group: Group) -> str:
    """With the marks of `cite`."""
    rows = group.rows
    sentences = [
        _data(group),
        *_copies(rows),
        *_by_row(rows, _splits),
        *_by_row(rows, _network),
        _variants(rows),
        *_by_row([row for row in rows if row.spec.block_label != "none"], _placement),
        *_recipes(rows),
        *_by_row([row for row in rows if row.tuned], _tuning),
        *_by_row(rows, _seeds),
        *_test(group),
        f"Grad-CAM{cite('selvaraju2017gradcam')} was taken on the last map of features.",
        _software(rows),
    ]
    return " ".join(sentences)


def _by_row(rows: list[Row], describe: Callable[[Row], str]) -> list[str]:
    """One sentence if the rows agree, and otherwise one for each set of rows that do."""
    alike: dict[str, list[Row]] = {}
    for row in rows:
        alike.setdefault(describe(row), []).append(row)
    if len(alike) == 1:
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
    text = f"images were {how} {dimensions(data.image_shape[:2])} pixels"
    keeps_copies_apart = data.copies and settings.duplicates == "drop"
    together = [*(["copies"] if keeps_copies_apart else []), *(["groups"] if data.groups else [])]
    if settings.folds:
        text += f", and all {sizes['test']:,} were cross-validated in {settings.folds} stratified folds"
        text += ", drawn anew for each seed"
        text += f", with {listed(together)} kept in one fold" if together else ""
        if settings.validation:
            text += f"; about {settings.validation:.0%} of the training images were held out for validation"
        if settings.train_size != "all":
            text += f"; each model trained on {settings.train_size:,} images"
    else:
        uses = {"train": "training", "validation": "validation", "test": "testing"}
        text += "; " + listed(
            [f"{sizes[split]:,} were for {use}" for split, use in uses.items() if split in sizes]
        )
        text += (
            f", with no {listed(together).replace(' and ', ' or ')} on two sides of a split"
            if together
            else ""
        )
        text += f", after {data.dropped:,} copies of scored images were removed" if data.dropped else ""
    if data.copies and not keeps_copies_apart:
        text += "; copies were left to cross the splits"
    if data.groups:
        text += f"; there were {plural(data.groups, 'group')}"
    return text


def _network(row: Row) -> str:
    settings, entry = _fixed(row, "model"), BACKBONES.get(row.spec.config.model.backbone)
    name, weights, freeze = settings.pop("backbone"), settings.pop("weights", None), settings.pop("freeze", 0)
    if not entry or entry.plugin:
        return f"the backbone was {name}{_listed_settings(settings)}"
    text = f"the backbone was {entry.title}{cite(entry.reference)}{_listed_settings(settings)}"
    if entry.published and row.spec.weights == entry.published.sha256:
        text += f", pretrained on ImageNet{cite('deng2009imagenet')} (weights {entry.published.repository})"
    else:
        text += ", from weights in a file" if weights not in (None, "none") else ", from random weights"
    if freeze:
        stages = "all its stages" if freeze == "all" else f"its first {plural(freeze, 'stage')}"
        text += f", with {stages} frozen"
    return f"{text}, under a linear classifier"


def _variants(rows: list[Row]) -> str:
    blocks = list(dict.fromkeys(map(_block, rows)))
    return f"We compared {listed(blocks)}." if len(blocks) > 1 else f"Every model had {blocks[0]}."


def _block(row: Row) -> str:
    name, label = row.spec.config.attention.block, row.spec.block_label
    if label == "none":
        return "no attention"
    if label == "CBAM":
        return "CBAM" + cite("woo2018cbam")
    placement = ("block", "stages", "place", "start")
    own = {
        key: value
        for key, value in _fixed(row, "attention").items()
        if f"attention.{key}" in row.spec.settings and key not in placement
    }
    if name == "cbam":
        own = {key: value for key, value in own.items() if key not in ("pooling", "spatial")}
        title = (
            "squeeze-and-excitation" + cite("hu2018squeeze")
            if label == "avg"
            else f"CBAM's {label} gating{cite('woo2018cbam')}"
        )
        return title + _listed_settings(own)
    entry = BLOCKS.get(name)
    return (
        f"{entry.title}{cite(entry.reference)}" if entry and not entry.plugin else name
    ) + _listed_settings(own)


def _placement(row: Row) -> str:
    settings = _fixed(row, "attention")
    stages = settings.get("stages")
    which = "every stage" if stages == "all" else "the tuned stages"
    if isinstance(stages, list):
        which = f"stage{'s' if len(stages) > 1 else ''} {listed([*map(str, stages)])}"
    where = {"unit": "stood in each residual unit of", "stage": "followed"}.get(
        settings.get("place", ""), "stood in"
    )
    start = (
        ", and was initialised to pass its input on unchanged"
        if settings.get("start") == "neutral" and _has_start(row)
        else ""
    )
    return f"a block {where} {which}{start}"


def _has_start(row: Row) -> bool:
    entry = BLOCKS.get(row.spec.config.attention.block)
    return not entry or entry.has_start


def _recipes(rows: list[Row]) -> list[str]:
    """A sweep of many recipes gets one sentence for what they share."""
    recipes = {row: _fixed(row, "train") for row in rows}
    sentences = _by_row(rows, lambda row: _recipe(row, recipes[row]))
    if len(sentences) <= MOST_RECIPES:
        return sentences
    shared = {
        key: value
        for key, value in recipes[rows[0]].items()
        if all(each.get(key) == value for each in recipes.values())
    }
    varied = dict.fromkeys(
        key.replace("_", " ") for each in recipes.values() for key in each if key not in shared
    )
    return [
        *_by_row(rows, lambda row: _recipe(row, shared)),
        f"The variants differed in {listed([*varied])}, as their labels show.",
    ]


def _recipe(row: Row, train: dict[str, Any]) -> str:
    words: dict[str, Callable[[Any], str | None]] = {
        "epochs": lambda count: f"for {plural(count, 'epoch')}",
        "batch_size": lambda size: f"in batches of {size:,}",
        "optimizer": lambda name: f"with {OPTIMIZERS[name]}",
        "learning_rate": lambda rate: f"at a learning rate of {rate:g}",
    }
    extras = [
        "a cosine decay of the learning rate to zero" if train.get("schedule") == "cosine" else "",
        f"a weight decay of {train['weight_decay']:g}" if train.get("weight_decay") else "",
        "random " + listed([AUGMENTATIONS[each] for each in train["augment"]])
        if train.get("augment")
        else "",
        "a loss weighted inversely to the classes' sizes" if train.get("class_weight") == "balanced" else "",
        "convolutions in bfloat16" if train.get("precision") == "bfloat16" else "",
    ]
    text = " ".join(
        [
            "models were trained on cross-entropy",
            *(str(word(train[key])) for key, word in words.items() if key in train),
        ]
    )
    if any(extras):
        text += f", using {listed([each for each in extras if each])}"
    if row.question.epoch:
        return f"{text}, and were scored after epoch {row.question.epoch}"
    scored = "best epoch on validation" if row.spec.config.train.keep == "best" else "last epoch"
    return f"{text}; the {scored} was scored"


def _tuning(row: Row) -> str:
    lists = [
        f"the {key.rpartition('.')[2].replace('_', ' ')} from {listed([*map(value_text, values)])}"
        for key, values in row.spec.config.study.tune.items()
    ]
    merit = "balanced accuracy" if row.spec.config.train.class_weight == "balanced" else "accuracy"
    each = "seed and fold" if row.spec.config.data.folds else "seed"
    return f"each variant chose {listed(lists)} by validation {merit}, anew in each {each}"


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
    margin = group.question.margin
    within = f"±{margin:g} points" if group.question.measure.unit else f"±{margin / 100:g}"
    return [
        f"Each variant's {group.question.title} was tested against {against}.",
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


def _fixed(row: Row, section: str) -> dict[str, Any]:
    """A section's settings, without those that were tuned."""
    return {
        key.partition(".")[2]: value
        for key, value in all_settings(row.spec.config).items()
        if key.startswith(f"{section}.") and key not in row.spec.config.study.tune
    }


def _listed_settings(settings: dict[str, Any]) -> str:
    return f" ({printable(', '.join(setting_text(*each) for each in settings.items()))})" if settings else ""
