"""The errors whose message is written for the user."""


class StarchoirError(Exception):
    """A failure that one message explains. The command line prints it with no traceback."""


class InputError(StarchoirError):
    """A file, a request or a setting that cannot be used."""


class ModelFormatError(StarchoirError):
    """A stored model that this version cannot read."""
