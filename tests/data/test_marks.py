"""A drawn or photographed digit comes out as the training marks look; other pictures are left alone."""

import numpy as np
import pytest
from PIL import Image

from cbam_cli.data.images import fitted
from cbam_cli.data.mark_style import MNIST_STYLE
from cbam_cli.data.marks import restyled, style_of

PAPERS = {
    "white": {"paper": 255, "pen": 0},
    "grey": {"paper": 150, "pen": 48},
    "pencil in poor light": {"paper": 200, "pen": 160, "fading": 0.3, "noise": 4},
    "blue on cream": {"paper": (220, 210, 190), "pen": (30, 50, 160), "fading": 0.5, "noise": 6},
    "chalk": {"paper": (30, 70, 50), "pen": 220, "fading": 0.3, "noise": 6},
    "yellow": {"paper": 255, "pen": (255, 230, 0)},
    "ruled": {"paper": 240, "pen": (20, 20, 60), "noise": 3, "is_ruled": True},
}


def photographed(digit, paper, pen, fading=0, noise=0, is_ruled=False):
    ink = np.asarray(Image.fromarray(digit[..., 0]).resize((112, 112), Image.Resampling.BICUBIC))
    ink = np.pad(ink, [(20, 68), (130, 18)])[..., None] / 255
    sheet = np.ones((*ink.shape[:2], 3)) * paper
    if is_ruled:
        sheet[::30] = (140, 170, 220)
    sheet = (sheet * (1 - ink) + ink * pen) * np.linspace(1, 1 - fading, ink.shape[1])[:, None]
    return (sheet + np.random.default_rng(0).normal(0, noise, sheet.shape)).clip(0, 255).astype(np.uint8)


def redrawn(original):
    return restyled(original, fitted(original, (28, 28), 1), MNIST_STYLE)


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("paper", PAPERS)
def test_any_paper_and_ink_give_the_digit_back(mnist, paper):
    digits = mnist.test.images[:10]
    assert np.mean([likeness(redrawn(photographed(each, **PAPERS[paper])), each) for each in digits]) > 0.9


def test_a_close_crop_gets_its_margin_back(mnist):
    for digit in mnist.test.images[:2]:
        rows, columns, _ = np.nonzero(digit > 60)
        crop = digit[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        assert likeness(redrawn(255 - crop.repeat(8, 0).repeat(8, 1)), digit) > 0.9


def test_mnists_own_images_pass_unchanged(mnist):
    assert style_of(mnist.dataset.everything.images) == MNIST_STYLE
    for image in mnist.test.images[:500]:
        assert restyled(image, image, MNIST_STYLE) is image


def test_photographs_and_solid_shapes_are_not_marks():
    random = np.random.default_rng(0)
    blurred = np.stack(
        [fitted(each, (32, 32)) for each in random.integers(256, size=(50, 4, 4, 1), dtype="uint8")]
    )
    solid = np.pad(np.full((50, 14, 14, 1), 200, np.uint8), [(0, 0), (9, 9), (9, 9), (0, 0)])
    assert [style_of(each) for each in (blurred, blurred.repeat(3, axis=3), solid)] == [None] * 3


def test_no_mark_is_found_in_a_scene_or_on_blank_paper():
    assert redrawn(np.zeros((28, 28, 1), np.uint8)) is None
    for coarse in np.random.default_rng(0).integers(256, size=(10, 8, 8, 3), dtype="uint8"):
        assert redrawn(fitted(coarse, (32, 32))) is None
