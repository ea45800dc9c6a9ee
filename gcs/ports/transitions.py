"""Who is told of each move in the life of a node, a job, an actor or a worker."""

from collections.abc import Callable
from enum import Enum, auto

from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.workers_pb2 import WorkerTableData

Row = GcsNodeInfo | JobTableData | ActorTableData | WorkerTableData


class Move(Enum):
    """What a row alone does not tell of the move that has led to it."""

    FIRST = auto()
    ORDINARY = auto()
    DRAINING = auto()
    RESTART_FOR_LINEAGE = auto()
    RESTART_AFTER_PREEMPTION = auto()


Observer = Callable[[Row, Move], object]
"""It is called within the step, so it must hold back what it sends until the commit."""
