"""The two ways in which a command ends badly. Their messages are shown to the user as they are."""


class InputError(Exception):
    """Bad usage, config or data: exit status 2."""


class RunError(Exception):
    """A run failed: exit status 1."""
