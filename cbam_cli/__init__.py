"""An experiment runner for attention blocks in convolutional networks."""

__version__ = "0.1.0"
