"""Attention blocks as Keras layers. Importing this package lets Keras load models that contain them."""

from cbam_cli.layers.attention import Attention
from cbam_cli.layers.cbam import CBAM
from cbam_cli.layers.channel import ChannelAttention
from cbam_cli.layers.coordinate import CoordinateAttention
from cbam_cli.layers.eca import ECA
from cbam_cli.layers.simam import SimAM
from cbam_cli.layers.spatial import SpatialAttention

__all__ = ["CBAM", "ECA", "Attention", "ChannelAttention", "CoordinateAttention", "SimAM", "SpatialAttention"]
