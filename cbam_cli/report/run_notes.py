"""The notes that one run and a table of runs both need."""

from cbam_cli.analysis.question import Question
from cbam_cli.runs.records import DataRecord, Result
from cbam_cli.text.words import listed, percent, plural

UNEQUAL_CLASSES = 1.3  # the largest class over the smallest; MNIST's is 1.27


def best_guess(counts: list[int]) -> tuple[int, float]:
    """The class that it pays most to guess for every image, and the accuracy of that."""
    return counts.index(max(counts)), max(counts) / sum(counts)


def guessing(data: DataRecord, question: Question) -> str | None:
    trained, scored = (data.class_counts[split] for split in ("train", question.split))
    if all(max(counts) <= UNEQUAL_CLASSES * min(counts) for counts in (trained, scored)):
        return None
    (largest, share), present = best_guess(scored), sum(count > 0 for count in scored)
    others = {"balanced_accuracy": 1 / present, "macro_f1": 2 * share / (1 + share) / present}
    metric = question.metric if question.metric in others else "accuracy"
    score = f"{percent(others.get(metric, share))}% {Question(metric, question.split).title}"
    return f"The classes are unequal: always guessing the largest, {data.classes[largest]}, scores {score}."


def inactive_gates(gates: list[str], results: list[Result]) -> str:
    where = ", in at least one fold" if any(result.config.data.folds for result in results) else ""
    return (
        f"a gate ({', '.join(dict.fromkeys(gates))}) is the same for every image{where}. "
        "A channel gate does this when its hidden units are dead; a lower attention.reduction adds more."
    )


def dropped_copies(count: int) -> str:
    return f"Dropped {plural(count, 'image')} for being copies of scored ones; see `cbam check`."


def copies_found(data: DataRecord) -> list[str]:
    """The audit of the data as they came, in a paper's words."""
    assert data.copies
    sizes = {split: sum(counts) for split, counts in data.given_counts.items()}
    if data.copies.distinct == sum(sizes.values()):
        return ["A search for copies of the same picture found none."]
    found = [f"A search for copies of the same picture found {data.copies.distinct:,} distinct ones."]
    if leaks := [
        f"{count:,} of the {sizes[split]:,} {split} images"
        for split, count in data.copies.in_training.items()
        if count
    ]:
        found.append(f"In the splits as given, {listed(leaks)} had a copy in training.")
    if data.copies.conflicts:
        found.append(f"Copies had different labels in {plural(data.copies.conflicts, 'case')}.")
    return found
