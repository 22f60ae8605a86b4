"""The failures that fastsim explains to its user."""


class FastsimError(Exception):
    """A failure with a message fit to show without a traceback; the command exits with 1."""


class InputError(FastsimError, ValueError):
    """A study, file or argument that cannot be used; the command exits with 2."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached the accuracy asked of it."""
