import keras
import numpy as np
import pytest

from cbam_cli.training.devices import Device
from cbam_cli.training.network import Network
from cbam_cli.training.norm_statistics import NormStatistics, images_to_measure
from cbam_cli.training.session import Session
from tests.helpers import configured


@pytest.mark.parametrize(
    "sets",
    [
        "model.backbone=convnet model.width=8 model.depth=2 model.dropout=0.3 attention.block=coordinate",
        "attention.spatial=true attention.spatial_norm=true",
    ],
)
def test_after_a_short_run_the_statistics_fit_the_weights(mnist, sets):
    config, train = (
        configured(f"{sets} train.epochs=1 train.learning_rate=0.01"),
        mnist.train.take(np.arange(320)),
    )
    pixels = train.images / np.float32(255)
    with Session(config, mnist.dataset, {"train": np.arange(320)}, Device("cpu", "", 1)) as session:
        session.train_epoch(1, lambda _: None)
        model = session.trained_model()
        saved, scored = model(pixels).numpy(), keras.ops.softmax(session.logits("train", 1))
        for layer in model.layers:
            if isinstance(layer, keras.layers.Dropout):
                layer.rate = 0
        exact = model(pixels, training=True)  # one batch of everything has the true statistics
    np.testing.assert_allclose(saved, exact, atol=0.02)
    np.testing.assert_allclose(scored, saved, atol=1e-4)


def test_a_norm_that_is_held_in_inference_mode_keeps_its_statistics_and_later_ones_do_not(mnist):
    held, live = (keras.layers.BatchNormalization() for _ in range(2))
    base, inputs = keras.Sequential([keras.Input((28, 28, 1)), held]), keras.Input((28, 28, 1))
    head = keras.layers.Dense(2, name="head")(keras.layers.Flatten()(live(base(inputs, training=False))))
    NormStatistics(Network(keras.Model(inputs, head)), 32).measure(mnist.train.images[:128], 0, 128)
    assert (held.moving_mean.numpy(), held.moving_variance.numpy(), live.momentum) == (0, 1, 0.99)
    assert live.moving_mean.numpy() == pytest.approx(mnist.train.images[:128].mean() / 255, rel=1e-2)


@pytest.mark.parametrize(("count", "epochs"), [(60_000, 10), (3_000, 50), (480, 200)])
def test_a_long_run_measures_few_of_its_images(count, epochs):
    measured = sum(images_to_measure(count, epoch, epoch == epochs) for epoch in range(1, epochs + 1))
    assert measured < 0.12 * count * epochs
