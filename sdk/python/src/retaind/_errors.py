from ._types import Failure, Receipt


class RetaindError(Exception):
    """A call failed. code is stable, and status is the HTTP status, or None if there was no answer."""

    def __init__(self, code: str, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(code, message)
        self.code, self.message, self.status, self.retry_after = code, message, status, retry_after

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def transient(self) -> bool:
        """Whether the same call may succeed later."""
        if self.status is None:
            return self.code in ("unavailable", "timeout")
        return self.status == 429 or self.status >= 500


class EventError(RetaindError):
    """Some events were rejected or given up. The receipt's other events are remembered."""

    def __init__(self, failures: list[Failure], receipt: Receipt) -> None:
        first = failures[0]
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        super().__init__(first["cause"], f"event {first.get('id')!r}: {first['error']}{more}")
        self.args = (failures, receipt)  # Pickling calls __init__ with these.
        self.failures, self.receipt = failures, receipt
