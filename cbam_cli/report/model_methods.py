"""Clauses for a methods paragraph on one row's network, block and recipe. They have the marks of `cite`."""

from typing import Any

from cbam_cli.analysis.rows import Row
from cbam_cli.config.matching import all_settings
from cbam_cli.plugins import BACKBONES, BLOCKS
from cbam_cli.plugins.sections import Block
from cbam_cli.report.citations import cite
from cbam_cli.text.words import listed, plural, printable, setting_text, value_text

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
PLACES = {"unit": "stood in each residual unit of", "stage": "followed"}


def untuned(row: Row, section: str) -> dict[str, Any]:
    return {
        key.partition(".")[2]: value
        for key, value in all_settings(row.spec.config).items()
        if key.startswith(f"{section}.") and key not in row.spec.config.study.tune
    }


def network(row: Row) -> str:
    settings = untuned(row, "model")
    entry = BACKBONES.get(name := settings.pop("backbone"))
    if not entry or entry.plugin:
        return f"the backbone was {name}{_in_brackets(settings)}"
    settings.pop("weights", None)
    freeze = settings.pop("freeze", 0)
    parts = [f"the backbone was {entry.title}{cite(entry.reference)}{_in_brackets(settings)}"]
    if entry.published and row.spec.weights == entry.published.sha256:
        parts.append(f"pretrained on ImageNet{cite('deng2009imagenet')} as {entry.published.repository}")
    else:
        parts.append("from weights in a file" if row.spec.weights else "from random weights")
    if freeze == "all":
        parts.append("with all its stages frozen")
    elif freeze:
        parts.append(f"with its first {plural(freeze, 'stage')} frozen")
    return ", ".join([*parts, "under a linear classifier"])


def block(row: Row) -> str:
    name, label = row.spec.config.attention.block, row.spec.block_label
    if label == "none":
        return "no attention"
    if label == "CBAM":
        return "CBAM" + cite("woo2018cbam")
    implied = {*Block.model_fields, *(("pooling", "spatial") if name == "cbam" else ())}
    own = {
        key: value
        for key, value in untuned(row, "attention").items()
        if f"attention.{key}" in row.spec.settings and key not in implied
    }
    if name == "cbam" and label == "avg":
        name = "squeeze-and-excitation" + cite("hu2018squeeze")
    elif name == "cbam":
        name = f"CBAM's {label} gating" + cite("woo2018cbam")
    elif name in BLOCKS and BLOCKS[name].title:
        name = BLOCKS[name].title + cite(BLOCKS[name].reference)
    return name + _in_brackets(own)


def placement(row: Row) -> str:
    settings, entry = untuned(row, "attention"), BLOCKS.get(row.spec.config.attention.block)
    stages = settings.get("stages")
    which = "every stage" if stages == "all" else "the tuned stages"
    if isinstance(stages, list):
        which = f"{'stages' if len(stages) > 1 else 'stage'} {listed([*map(str, stages)])}"
    text = f"a block {PLACES.get(settings.get('place', ''), 'stood in')} {which}"
    if settings.get("start") == "neutral" and (not entry or entry.has_start):
        text += ", and was initialised to pass its input on unchanged"
    return text


def recipe(row: Row, train: dict[str, Any]) -> str:
    """Of those settings that `train` has."""
    text, extras = "models were trained on cross-entropy", []
    if "epochs" in train:
        text += f" for {plural(train['epochs'], 'epoch')}"
    if "batch_size" in train:
        text += f" in batches of {train['batch_size']:,}"
    if "optimizer" in train:
        text += f" with {OPTIMIZERS[train['optimizer']]}"
    if "learning_rate" in train:
        text += f" at a learning rate of {train['learning_rate']:g}"
    if train.get("schedule") == "cosine":
        extras.append("a cosine decay of the learning rate to zero")
    if train.get("weight_decay"):
        extras.append(f"a weight decay of {train['weight_decay']:g}")
    if train.get("augment"):
        extras.append("random " + listed([AUGMENTATIONS[each] for each in train["augment"]]))
    if train.get("class_weight") == "balanced":
        extras.append("a loss weighted inversely to the classes' sizes")
    if train.get("precision") == "bfloat16":
        extras.append("bfloat16 in the training steps' convolutions, other than blocks' and depthwise ones")
    if extras:
        text += f", using {listed(extras)}"
    if row.question.epoch:
        return f"{text}, and were scored after epoch {row.question.epoch}"
    scored = "best epoch on validation" if row.spec.config.train.keep == "best" else "last epoch"
    return f"{text}; the {scored} was scored"


def tuning(row: Row) -> str:
    config = row.spec.config
    lists = [
        f"the {key.rpartition('.')[2].replace('_', ' ')} from {listed([*map(value_text, values)])}"
        for key, values in config.study.tune.items()
    ]
    merit = "balanced accuracy" if config.train.class_weight == "balanced" else "accuracy"
    each = "variant, seed and fold" if config.data.folds else "variant and seed"
    return f"tuning chose {listed(lists)} by validation {merit}, anew in each {each}"


def _in_brackets(settings: dict[str, Any]) -> str:
    return f" ({printable(', '.join(setting_text(*each) for each in settings.items()))})" if settings else ""
