"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message says where, what and how to mend it."""
