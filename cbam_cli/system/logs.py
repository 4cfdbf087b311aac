"""Keeps a library's log off the screen, without changing the caller's logging for good."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def silenced(logger: logging.Logger) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
