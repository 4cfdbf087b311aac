import numpy as np
import tensorflow as tf
from scipy import ndimage

from cbam_cli.training.augmentation import moved, warped
from cbam_cli.training.epoch_plan import plan_epoch
from tests.helpers import configured


def test_each_epoch_is_a_new_shuffle_and_augmenting_leaves_it_alone(mnist):
    def plan(sets, epoch):
        return plan_epoch(configured(sets).train, mnist.test, 10, 0, epoch)

    first, second, varied = plan("", 1), plan("", 2), plan("train.augment=shift,flip", 1)
    assert sorted(first.order) == list(range(10_000))
    assert not np.array_equal(first.order, second.order)
    np.testing.assert_array_equal(first.order, varied.order)
    assert set(varied.shifts.ravel()) == {-2, -1, 0, 1, 2}
    np.testing.assert_allclose(varied.flips.mean(axis=0), [0, 0.5], atol=0.02)
    turned = plan("train.augment=rotate,zoom,flip-vertical", 1)
    np.testing.assert_allclose(turned.flips.mean(axis=0), [0.5, 0], atol=0.02)
    np.testing.assert_allclose(np.degrees(np.percentile(turned.angles, [0, 100])), [-15, 15], atol=0.1)
    np.testing.assert_allclose(np.percentile(turned.zooms, [0, 100]), [1 / 1.15, 1.15], atol=0.01)


def test_augmentation_shifts_and_mirrors():
    image = np.arange(1, 7, dtype=np.uint8).reshape(2, 3, 1)
    shifts, flips = (
        np.array([[1, 0], [0, -1], [0, 0], [0, 0]]),
        np.array([[0, 0], [0, 0], [0, 1], [1, 0]], bool),
    )
    found = moved(tf.constant([image] * 4, "uint8"), shifts, flips).numpy()[..., 0]
    assert found[:2].tolist() == [[[0, 0, 0], [1, 2, 3]], [[2, 3, 0], [5, 6, 0]]]
    assert found[2:].tolist() == [[[3, 2, 1], [6, 5, 4]], [[4, 5, 6], [1, 2, 3]]]


def test_turning_and_zooming_match_scipy_with_and_without_xla():
    image, centre = np.random.default_rng(0).integers(256, size=(9, 14), dtype=np.uint8), np.array([4, 6.5])
    turned = ndimage.rotate(image.astype(float), 12, reshape=False, order=1, mode="grid-constant")
    shrunk = ndimage.affine_transform(
        image.astype(float), np.eye(2) / 0.9, centre - centre / 0.9, order=1, mode="grid-constant"
    )
    arguments = np.stack([image[..., None]] * 2), np.float32([np.radians(12), 0]), np.float32([1, 0.9])
    for use_xla in (False, True):
        found = tf.function(warped, jit_compile=use_xla)(*arguments)
        np.testing.assert_allclose(found[..., 0], [turned, shrunk], atol=0.51)
