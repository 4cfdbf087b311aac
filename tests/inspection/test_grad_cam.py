import keras
import numpy as np
import tensorflow as tf

from cbam_cli.inspection.grad_cam import grad_cam
from tests.models.built import built


def test_with_a_pooled_head_it_is_the_class_activation_map(mnist):
    model = built("model.backbone=resnet model.width=4 attention=cbam", (20, 28, 1))
    images, classes = mnist.test.images[:6, 4:24], mnist.test.labels[:6]
    [pool] = [each for each in model.layers if isinstance(each, keras.layers.GlobalAveragePooling2D)]
    features = keras.Model(model.input, pool.input)(images / np.float32(255)).numpy()
    direct = np.einsum("nhwc,cn->nhw", features, model.get_layer("head").kernel.numpy()[:, classes]).clip(0)
    assert direct.any()
    expected = direct / direct.max(axis=(1, 2), keepdims=True).clip(1e-30)
    np.testing.assert_allclose(grad_cam(model, images, classes).values, expected, atol=1e-4)


def test_with_a_flat_head_each_channel_weighs_its_mean_gradient(mnist):
    model, images = built("attention=none"), mnist.test.images[:1]
    importance = model.get_layer("head").kernel.numpy()[:, 7].reshape(-1, 16).mean(axis=0)
    direct = (model.get_layer("stem")(images / np.float32(255)).numpy() @ importance).clip(0)
    np.testing.assert_allclose(
        grad_cam(model, images, np.array([7])).values, direct / direct.max(), atol=1e-4
    )


def test_nothing_before_the_last_map_is_differentiated(mnist):
    differentiated = []

    @tf.custom_gradient
    def watched(values):
        return values, lambda upstream: differentiated.append(values) or upstream

    images = keras.Input((28, 28, 1))
    features = keras.layers.Conv2D(4, 1, 2)(keras.layers.Lambda(watched, lambda shape: shape)(images))
    model = keras.Model(images, keras.layers.Dense(10, name="head")(keras.layers.Flatten()(features)))
    assert grad_cam(model, mnist.test.images[:2], mnist.test.labels[:2]).values.shape == (2, 14, 14)
    assert not differentiated
