"""The failures that users see as one message, without a traceback."""


class InputError(Exception):
    """Bad input or usage (exit status 2). The message names the file, the place and the cause."""


class RunError(Exception):
    """A job that had good input could not go on (exit status 1)."""
