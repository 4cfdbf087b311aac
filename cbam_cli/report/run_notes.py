"""The notes that one run and a table of runs both need."""

from cbam_cli.analysis.question import Question
from cbam_cli.runs.records import DataRecord
from cbam_cli.text.words import percent, plural

UNEQUAL_CLASSES = 1.3  # the largest class over the smallest; MNIST's is 1.27
INACTIVE_HINT = (
    "A channel gate does this when its hidden units are dead; a lower attention.reduction adds more."
)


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


def dropped_copies(count: int) -> str:
    return f"Dropped {plural(count, 'image')} for being copies of scored ones; see `cbam check`."
