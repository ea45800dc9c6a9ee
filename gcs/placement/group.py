"""What placement knows of a placement group."""

from typing import Protocol, TypeVar

from gcs.base.sliced import Sliced
from gcs.placement.demand import Demand
from gcs.placement.shapes import Need


class PlacedGroup(Protocol):
    id: bytes
    priority: float
    arrival: int
    needs: list[Need]
    node_ids: list[bytes]
    """By bundle index; empty where a bundle is not placed."""

    def demand(self) -> Sliced[Demand]: ...


G = TypeVar("G", bound=PlacedGroup)
