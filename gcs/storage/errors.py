"""Failures of the store after which this server must not go on."""


class StoreError(Exception):
    """The text is the one line that the operator sees."""


class ReplacedError(StoreError):
    def __init__(self) -> None:
        super().__init__("Another server has taken over this cluster's Redis, so this one stops.")
