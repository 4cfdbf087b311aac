"""Locks between processes. They only save duplicate work, so whatever they guard is safe without them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None, waits: bool = True) -> Iterator[bool]:
    """Locks a hidden file beside `path`. Yields whether it could: some file systems have no locks."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    # A soft lock would outlive a killed holder.
    lock = FileLock(path.with_name(f".{path.name}.lock"), fallback_to_soft=False)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            if waits:
                waiting()
                stack.enter_context(lock.acquire())
        except OSError:
            pass
        yield lock.is_locked
