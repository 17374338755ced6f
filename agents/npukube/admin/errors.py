"""What a command says when it cannot do its work."""


class AdminError(Exception):
    """The message is one line that names the cause."""
