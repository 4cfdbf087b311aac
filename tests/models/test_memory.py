import pytest

from cbam_cli.errors import InputError
from cbam_cli.models.building import build_model
from cbam_cli.models.memory import require_room_for_batch
from cbam_cli.system import machine
from cbam_cli.training.batches import images_at_a_time
from tests.helpers import configured


def test_what_cannot_fit_is_refused_with_the_key_to_lower(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 16e9)
    with pytest.raises(InputError, match=r"weights need about .* Lower model\.width or model\.depth"):
        build_model(configured("model.backbone=convnet model.width=1024 model.depth=8"), (28, 28, 1), 10)
    model = build_model(configured("model.backbone=convnet"), (28, 28, 1), 10)
    require_room_for_batch(model, 1024)
    with pytest.raises(InputError, match=r"batches of 60,000 images .* Lower train\.batch_size"):
        require_room_for_batch(model, 60_000)


def test_large_images_are_scored_a_few_at_a_time():
    models = [build_model(configured("model.width=4"), (side, side, 1), 2) for side in (28, 2048)]
    assert [images_at_a_time(model, 512) for model in models] == [512, 4]
