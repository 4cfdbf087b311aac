"""The names that people give to splits."""

import re

UNSPLIT = "all"
SPLIT_ORDER = (UNSPLIT, "train", "validation", "test")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing", "t10k"], "test"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
}
OTHER_NAMES = dict.fromkeys(["validate", "dev", "eval", "evaluation"], "validation")  # of folders and rows
FILLERS = "sets?|data|dataset|images?|imgs?|files|folder|split|seg"
# What a folder of unlabelled images is called. Not `valid`, which is as likely a class.
UNLABELLED = {"test", "testing", "val", "validation", "pred", "predict", "prediction", "predictions"}
UNLABELLED |= {"unlabeled", "unlabelled", "inference", "submission"}


def split_of(name: str) -> str | None:
    """`train`, `seg_train`, `TrainingSet` and `train2017` all name the training split."""
    names = SPLIT_NAMES | OTHER_NAMES
    splits = {names[word] for word in (name.lower(), *_words(name)) if word in names}
    return splits.pop() if len(splits) == 1 else None


def names_unlabelled(name: str) -> bool:
    """`test` and `seg_pred` do; `test_tube` does not."""
    words = _words(name)
    return bool(words) and set(words) <= UNLABELLED


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    stems = [re.sub(rf"(?:{FILLERS})$", "", word) for word in words]
    return [stem for stem in stems if stem]


def completed(given: dict[str, str], remarks: list[str]) -> dict[str, str]:
    """From the splits that the data name, to the parts that they play. The values say where each is."""
    if "test" in given:
        return {split: split for split in given}
    if "validation" in given:
        remarks.append(f"there is no labelled test set, so {given['validation']} is the test set")
        return {"train": "train", "validation": "test"}
    return dict.fromkeys(given, UNSPLIT)
