"""Whether there is room for more. Each answer is the reason why not, or None if there is."""

from typing import Protocol


class Admission(Protocol):
    def check(self, size: int, job_id: bytes) -> str | None:
        """For new work that takes `size` bytes: in memory, on disk and in Redis."""

    def check_storage(self, size: int) -> str | None:
        """For `size` more bytes on disk and in Redis."""

    def check_write(self, *, only_deletes: bool) -> str | None:
        """For any call that writes. Its client comes back later."""


class Budget(Protocol):
    def received(self, size: int) -> None:
        """Told the size of each request before it is parsed."""

    def delay(self, size: int = 0, job_id: bytes = b"") -> str | None:
        """For a call that needs so many more bytes, and can come back later."""

    def overrun(self, size: int = 0) -> str | None:
        """The same for one that may use all of the budget."""
