"""The error that commands show as a message, without a traceback."""


class EcgflowError(Exception):
    """Something that the user can put right; the message says what and how."""
