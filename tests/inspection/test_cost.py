from cbam_cli.inspection.cost import multiply_adds
from tests.helpers import BOTH
from tests.models.built import built


def test_multiply_adds():
    plain = 13 * 13 * 16 * 9 + 2704 * 10
    assert multiply_adds(built("attention.pooling=none")) == plain
    assert multiply_adds(built(BOTH)) == plain + 2 * (16 + 16) + 13 * 13 * 18
