"""Which actors `gcs rebalance` may move."""

from typing import NamedTuple

from google.protobuf.message import DecodeError

from gcs.base import ids
from gcs.cluster.actors import specs
from gcs.cluster.actors.record import ALIVE, Actor
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.jobs.record import REBALANCE_KEY
from gcs.placement import shapes
from gcs.placement.labels import Selector, matches, selector_of
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts, Shape


class Movable(NamedTuple):
    actor: Actor
    shape: Shape
    """What it holds while it runs."""
    shape_to_start: Shape
    selector: Selector
    wants_spreading: bool

    def suits(self, node: NodeResources, free: Amounts) -> bool:
        return shapes.fits(self.shape_to_start, free) and matches(self.selector, node.labels)


class MoveRules:
    def __init__(self, jobs: Jobs, actors: ActorTable, groups: GroupTable) -> None:
        self._jobs = jobs
        self._actors = actors
        self._groups = groups

    def nodes_with_drivers(self) -> set[bytes]:
        return {job.node_id for job in self._jobs.live.values() if not job.finished}

    def examine(self, actor: Actor) -> Movable | str:
        """What a move has to respect, or why the actor may not be moved."""
        job = self._jobs.live.get(ids.job_of(actor.id))
        if actor.state != ALIVE or actor.destination_id:
            return "it is starting, ending or already being moved"
        if not (job and job.allows_moves):
            return f"its job has not set {REBALANCE_KEY}"
        if not actor.max_restarts:
            return "it has max_restarts=0"
        if actor.group_id:
            return "it runs in a placement group"
        if actor.worker_id in self._actors.by_owner:
            return "it owns actors"
        if actor.id in self._groups.by_creator:
            return "it owns placement groups"
        try:
            spec = self._actors.spec(actor)
        except DecodeError:
            return "its definition cannot be read"
        if specs.has_node_affinity(spec):
            return "it has an affinity to nodes"
        shape = shapes.to_shape(spec.required_resources)
        to_start = shapes.to_shape(spec.required_placement_resources) or shape
        selector = selector_of(spec.label_selector)
        return Movable(actor, shape, to_start, selector, specs.wants_spreading(spec))
