"""Copies are found however they were saved, and pictures that are merely alike are left apart."""

import gzip
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.Image import Resampling

import cbam_cli.data
from cbam_cli.data.copies import copy_sets
from cbam_cli.data.dataset import Pixels
from cbam_cli.data.fingerprints import fingerprints
from cbam_cli.data.neighbours import TREES, near_pairs


@pytest.fixture(scope="module")
def digits() -> Pixels:
    path = Path(cbam_cli.data.__file__).parent / "mnist" / "train-images-idx3-ubyte.gz"
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28, 1)


def fingerprint(image):
    return fingerprints(np.atleast_3d(np.asarray(image))[None])


def noise(*shape: int, seed: int = 0) -> Pixels:
    return np.random.RandomState(seed).randint(0, 256, shape, np.uint8)


def scene(seed: int, size: tuple[int, int] = (320, 240)) -> Image.Image:
    """Like a photograph: broad areas of colour, with finer detail in brightness."""
    colours = Image.fromarray(noise(4, 4, 3, seed=seed)).resize(size, Resampling.BICUBIC)
    detail = Image.fromarray(noise(24, 24, seed=seed)).resize(size, Resampling.BICUBIC)
    return Image.blend(colours, detail.convert("RGB"), 0.3)


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def sets(images: Iterable[Image.Image]) -> list[int]:
    return list(copy_sets(np.concatenate([fingerprint(image) for image in images])))


def array_sets(images: Pixels) -> list[int]:
    return list(copy_sets(fingerprints(images)))


@pytest.mark.parametrize("quality", [90, 75, 50])
def test_a_picture_saved_as_jpeg_is_a_copy(quality: int) -> None:
    originals = [scene(seed) for seed in range(5)]
    assert sets(originals + [jpeg(image, quality) for image in originals]) == [0, 1, 2, 3, 4] * 2


@pytest.mark.parametrize("size", [(160, 120), (224, 224), (640, 480)])
@pytest.mark.parametrize("method", [Resampling.NEAREST, Resampling.BILINEAR, Resampling.LANCZOS])
def test_a_resized_picture_is_a_copy(size: tuple[int, int], method: Resampling) -> None:
    originals = [scene(seed) for seed in range(3)]
    assert sets(originals + [image.resize(size, method) for image in originals]) == [0, 1, 2] * 2


def test_digits_saved_again_or_enlarged_are_copies(digits: Pixels) -> None:
    originals = [Image.fromarray(digit[:, :, 0]) for digit in digits[:200]]
    saved = [jpeg(image, 90) for image in originals]
    enlarged = [image.resize((56, 56), Resampling.BILINEAR) for image in originals]
    assert sets(originals + saved + enlarged) == list(range(200)) * 3


def test_blocky_noise_saved_as_jpeg_is_a_copy() -> None:
    originals = [Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)) for blocks in noise(40, 8, 8)]
    assert sets(originals + [jpeg(image, 90) for image in originals]) == list(range(40)) * 2


@pytest.mark.parametrize(("low", "high"), [(0, 255), (0, 8), (120, 135)])
def test_the_most_alike_digits_stay_apart_at_any_contrast(digits: Pixels, low: int, high: int) -> None:
    ones = [43025, 42194, 44705, 26696, 10947, 44561, 57109, 43323, 59200, 6783]
    images = np.rint(low + digits[[*ones, *range(2000), 6783]] / 255 * (high - low)).astype(np.uint8)
    assert array_sets(images) == [*range(2010), 9]


def test_a_shared_bright_label_does_not_join_dark_pictures(digits: Pixels) -> None:
    images = digits[:1000] // 16
    images[:, :2, :2] = 255
    assert array_sets(images) == list(range(1000))


@pytest.mark.parametrize("background", [Image.new("RGB", (224, 224), "grey"), scene(0, (224, 224))])
def test_a_small_object_sets_pictures_apart(background: Image.Image) -> None:
    images = [background.copy() for _ in range(20)]
    for image, left in zip(images, range(60, 100, 2), strict=True):
        image.paste("white", (left, 100, left + 6, 106))
    assert sets(images) == list(range(20))


def test_colour_sets_pictures_of_equal_brightness_apart() -> None:
    flat = [Image.new("RGB", (64, 64), colour) for colour in [(150, 0, 0), (0, 77, 0)]]
    squares = [Image.new("RGB", (64, 64), "white") for _ in flat]
    for square, fill in zip(squares, flat, strict=True):
        square.paste(fill.crop((0, 0, 6, 6)), (20, 20))
    assert sets(flat + squares) == [0, 1, 2, 3]


def test_a_grey_picture_saved_as_rgb_is_a_copy() -> None:
    grey, flat = scene(0).convert("L"), Image.new("L", (9, 9), 40)
    assert sets([grey, flat, jpeg(grey.convert("RGB"), 90), flat.convert("RGB")]) == [0, 1, 0, 1]


def test_fine_textures_are_copies_only_of_themselves() -> None:
    assert array_sets(noise(3, 224, 224, 1)[[0, 1, 2, 1]]) == [0, 1, 2, 1]
    stripes = np.tile(np.array([0, 255], np.uint8), (512, 256))
    assert sets(Image.fromarray(pixels) for pixels in [stripes, stripes.T, stripes]) == [0, 1, 0]


@pytest.mark.parametrize("bands", [2, 4, 13])
def test_every_band_counts(bands: int) -> None:
    image = noise(16, 16, bands) // 2
    assert array_sets(np.stack([image, image[:, :, ::-1], image ^ 1])) == [0, 1, 0]


@pytest.mark.parametrize("size", [(3, 3), (28, 28), (300, 7), (700, 600)])
def test_an_array_has_the_fingerprint_of_its_file(size: tuple[int, int]) -> None:
    image = scene(0, size)
    assert fingerprints(np.asarray(image)[None]).tobytes() == fingerprint(image).tobytes()


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_few_blank_images(count: int) -> None:
    assert array_sets(np.zeros((count, 3, 3, 1), np.uint8)) == [0] * count


def test_a_slow_drift_does_not_become_one_set() -> None:
    start, end = scene(0, (64, 64)), scene(1, (64, 64))
    firsts = sets(Image.blend(start, end, step / 300) for step in range(301))
    assert firsts[1] == 0
    assert max(step - first for step, first in enumerate(firsts)) < 30


def test_a_crowd_of_copies_is_one_set() -> None:
    crowd = np.asarray(scene(0, (32, 32))) ^ (noise(1000, 32, 32, 3) & 1)
    assert array_sets(crowd) == [0] * 1000


def test_the_search_finds_close_pairs_among_many() -> None:
    points = noise(3001, 48).astype(np.uint16)
    pairs = near_pairs(np.concatenate([points, points + noise(3001, 48, seed=1) % 4]), np.full(6002, 30))
    assert pairs.tolist() == [[row, row + 3001] for row in range(3001)]


def test_the_search_gives_a_crowd_a_few_pairs_for_each_point() -> None:
    assert len(near_pairs(noise(5000, 48).astype(np.uint16), np.full(5000, 10_000))) < 2 * TREES * 5000
