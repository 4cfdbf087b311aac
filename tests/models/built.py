from cbam_cli.models.building import build_model
from tests.helpers import configured


def built(sets, shape=(28, 28, 1)):
    return build_model(configured(sets), shape, 10)
