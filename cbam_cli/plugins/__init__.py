"""One registry for blocks and backbones. A user's file joins it with `block` and `backbone`."""

from cbam_cli.plugins import built_in
from cbam_cli.plugins.decorators import backbone, block
from cbam_cli.plugins.registry import BACKBONES, BLOCKS

__all__ = ["BACKBONES", "BLOCKS", "backbone", "block", "built_in"]
