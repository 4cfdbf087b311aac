"""Ways to use more cores that leave each batch's arithmetic as it is."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import tensorflow as tf


def side_by_side[Item, Answer](
    function: Callable[[Item], Answer], items: Sequence[Item], is_traced: bool = False
) -> Iterator[Answer]:
    """In order. A call that may trace is made alone, and few answers wait at a time."""
    threads = tf.config.threading.get_inter_op_parallelism_threads()
    alone = len(items) if threads <= 1 else int(not is_traced)
    yield from map(function, items[:alone])
    with ThreadPoolExecutor(max(1, threads)) as pool:
        for start in range(alone, len(items), 4 * max(1, threads)):
            yield from pool.map(function, items[start : start + 4 * threads])


def one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Makes the next item on another thread, while the caller works on this one. No item is None."""
    fetch = partial(next, items, None)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(fetch)
        while (item := coming.result()) is not None:
            coming = pool.submit(fetch)
            yield item
