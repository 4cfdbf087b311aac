import inspect

import pytest

from cbam_cli import layers
from cbam_cli.plugins import BACKBONES, BLOCKS


@pytest.mark.parametrize("entry", [*BLOCKS.values(), *BACKBONES.values()], ids=lambda entry: entry.name)
def test_the_defaults_read_from_the_source_are_those_of_the_code(entry):
    code = entry.code.load()
    parameters = inspect.signature(code.__init__ if inspect.isclass(code) else code).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    assert entry.arguments(entry.schema()) == defaults


def test_every_block_is_a_public_layer():
    assert all(getattr(layers, each.code.load().__name__) is each.code.load() for each in BLOCKS.values())
