"""The type of a status, a report, or an admin method's answer."""

from typing import Any

Json = dict[str, Any]
