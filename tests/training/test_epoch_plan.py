import numpy as np
import tensorflow as tf

from cbam_cli.training.augmentation import augmented
from cbam_cli.training.epoch_plan import plan_epoch
from tests.helpers import configured


def test_each_epoch_is_a_new_shuffle_and_augmenting_leaves_it_alone(mnist):
    def plan(sets, epoch):
        return plan_epoch(configured(sets).train, mnist.test, 10, 0, epoch)

    first, second, moved = plan("", 1), plan("", 2), plan("train.augment=shift,flip", 1)
    assert sorted(first.order.numpy()) == list(range(10_000))
    assert not np.array_equal(first.order, second.order)
    np.testing.assert_array_equal(first.order, moved.order)
    assert set(moved.shifts.numpy().ravel()) == {-2, -1, 0, 1, 2}
    assert 0.45 < moved.flips.numpy().mean() < 0.55


def test_augmentation_shifts_and_mirrors():
    image = np.arange(1, 7, dtype=np.uint8).reshape(2, 3, 1)
    shifts, flips = np.array([[1, 0], [0, -1], [0, 0]]), np.array([False, False, True])
    found = augmented(tf.constant([image] * 3, "uint8"), shifts, flips).numpy()[..., 0]
    assert found.tolist() == [[[0, 0, 0], [1, 2, 3]], [[2, 3, 0], [5, 6, 0]], [[3, 2, 1], [6, 5, 4]]]
