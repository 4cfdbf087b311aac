"""Every metric against scikit-learn, and its jackknife against leaving images out by hand."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from cbam_cli.metrics import METRICS
from cbam_cli.metrics.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def specificity(labels, chances):
    (true_negatives, false_positives), _ = metrics.multilabel_confusion_matrix(
        labels, chances.argmax(1)
    ).transpose(1, 2, 0)
    return np.mean(true_negatives / (true_negatives + false_positives))


REFERENCES = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1)),
    "macro_f1": lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro"),
    "macro_precision": lambda y, p: metrics.precision_score(y, p.argmax(1), average="macro", zero_division=0),
    "macro_specificity": specificity,
    "auroc": lambda y, p: np.mean([metrics.roc_auc_score(y == each, p[:, each]) for each in np.unique(y)]),
    "loss": lambda y, p: metrics.log_loss(y, p, labels=range(p.shape[1])),
}


def answers(classes):
    """With ties, a class of one image, a class that is never guessed, and one that is never met."""
    random = np.random.default_rng(classes)
    labels = np.append(random.integers(min(classes, 3), size=39), min(classes - 1, 3))
    logits = (random.normal(size=(40, classes)) + np.eye(classes)[labels]).round()
    logits[:, 2:3] -= 9
    logits[:, 5:] -= 9
    logits[30:36] = logits[:6]
    return logits, labels


@pytest.mark.parametrize("classes", [2, 6])
def test_each_metric_is_scikit_learns_and_no_other(classes):
    logits, labels = answers(classes)
    chances = np.exp(
        logits
        - logits.max(1, keepdims=True)
        - np.log(np.exp(logits - logits.max(1, keepdims=True)).sum(1, keepdims=True))
    )
    np.testing.assert_allclose(chances, softmax(logits, axis=1))
    expected = {name: REFERENCES[name](labels, chances) for name in METRICS}
    assert Tally.of(logits, labels).scores() == pytest.approx(expected, abs=1e-12)
    assert classes == 2 or len({round(each, 6) for each in expected.values()}) == len(METRICS)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize(
    "units", [np.arange(40), np.random.default_rng(0).permutation(40) % 9], ids=["images", "groups"]
)
def test_each_jackknife_is_the_brute_force_one(name, units):
    logits, labels = answers(6)
    left_out = np.array(
        [Tally.of(logits[units != unit], labels[units != unit]).scores()[name] for unit in np.unique(units)]
    )
    expected = (left_out - left_out.mean()) * np.sqrt(1 - 1 / len(left_out))
    np.testing.assert_allclose(
        Tally.of(logits, labels, units).deviations(METRICS[name]), expected, atol=1e-12
    )


def test_auroc_is_undefined_on_one_class():
    assert "auroc" not in Tally.of(np.eye(2), np.zeros(2, int)).scores()
