import numpy as np
import pytest

from cbam_cli.data.dataset import Split
from cbam_cli.data.splits import prepared
from cbam_cli.errors import InputError


def test_subsets_keep_the_classes_proportions_and_do_not_overlap(mnist):
    numbered = Split(np.arange(60_000), mnist.train.labels)
    subset = prepared(type(mnist)(mnist.classes, numbered, mnist.test), 0.1, 500)
    assert (len(subset.train), len(subset.validation)) == (500, 6000)
    assert np.abs(np.bincount(subset.train.labels) - np.bincount(numbered.labels) / 120).max() < 1
    assert not set(subset.train.images) & set(subset.validation.images)
    assert subset.train.images[:3].tolist() == [35, 72, 244]  # stored runs were trained on these
    with pytest.raises(InputError, match="there are 54,000"):
        prepared(mnist, 0.1, 54_001)
