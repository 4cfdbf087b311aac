"""The ways in which a call ends badly. Their messages are shown to the user as they are."""


class InputError(Exception):
    """Bad usage, config or data. The command exits with 2."""


class DamagedError(InputError):
    """A file of a stored run is not as it was written."""

    def __init__(self, path: object, problem: object) -> None:
        super().__init__(path, " ".join(str(problem).split())[:300])

    def __str__(self) -> str:
        return f"{self.args[0]}: is damaged: {self.args[1]}"


class RunError(Exception):
    """A run failed. The command exits with 1."""


def reason(error: BaseException) -> str:
    """One line about any failure."""
    if isinstance(error, RunError | InputError):
        return str(error)
    # Keras wraps a layer's error, and marks the original in bold.
    text = str(error).partition("\x1b[1m")[2].partition("\x1b[0m")[0] or str(error)
    return f"{type(error).__name__}: {' '.join(text.split())[:400]}"
