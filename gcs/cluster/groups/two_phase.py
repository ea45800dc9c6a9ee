"""Reserves a group's bundles on raylets: prepare everywhere, record it, then commit."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from gcs.base.wire import Field
from gcs.cluster.groups.record import CREATED, PREPARED, REMOVED, RESCHEDULING, Group, IndexesByNode
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import (
    NODE_IS_GONE,
    RAYLET,
    Countdown,
    Request,
    ask_raylet,
    parse_reply,
)
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement.attempt import Assignment
from gcs.placement.shapes import Need
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.resumable import Steps
from gcs.protos import peers_pb2 as pb
from gcs.releases import adapters

_REMOVE_AGAIN_SECONDS = 1.0
_PREPARE, _COMMIT = "PrepareBundleResources", "CommitBundleResources"
_BUNDLES_OF = {
    _PREPARE: Field(pb.PrepareBundleResourcesRequest, "bundle_specs"),
    _COMMIT: Field(pb.CommitBundleResourcesRequest, "bundle_specs"),
}


def remove_bundles(
    env: Environment,
    nodes: Nodes,
    view: ResourceView,
    group: Group,
    bundles: IndexesByNode,
    done: Callable[[], object] = lambda: None,
) -> None:
    """A raylet kills every worker of the group that it has, whichever bundles we list."""
    batches = [
        (node_id, batch)
        for node_id, indexes in bundles.items()
        for batch in adapters.removal_batches(env.ray.profile, indexes)
    ]
    countdown = Countdown(len(batches), done)
    for node_id, indexes in bundles.items():
        view.start_return(node_id, group.id, indexes)

    def ask_each() -> Steps:
        for node_id, indexes in batches:
            _remove_from_node(env, nodes, view, group, node_id, indexes, countdown)
            yield

    env.resumable.run(ask_each())


def _remove_from_node(
    env: Environment,
    nodes: Nodes,
    view: ResourceView,
    group: Group,
    node_id: bytes,
    indexes: list[int],
    countdown: Countdown,
    last: PeerReply | None = None,
) -> None:
    node = nodes.alive.get(node_id)
    if node is None or (last and last.ok):
        for index in indexes:
            view.release(node_id, (group.id, index))
        countdown.tick()
        return
    again = partial(_remove_from_node, env, nodes, view, group, node_id, indexes, countdown)
    if last:  # The bundle is still in use. To give up would lose its room for good.
        env.clock.call_later(_REMOVE_AGAIN_SECONDS, again)
    else:
        method, request = adapters.removal_call(
            env.ray.profile, group.id, group.bundle_specs(indexes)
        )
        ask_raylet(env, node, method, request, again, CallKind.CLEANUP)


class Placement:
    """One try. It holds its bundles in the view from the moment that it is decided, and ends
    only when no raylet has anything of it left to answer."""

    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        nodes: Nodes,
        view: ResourceView,
        group: Group,
        assignment: Assignment,
    ) -> None:
        """Raylets are asked in the order of `assignment`."""
        self._env = env
        self._table = table
        self._nodes = nodes
        self._view = view
        self.group = group
        self.started = False
        self.refused_by: set[bytes] = set()
        self.lacked_room: dict[bytes, Counter[Need]] = {}
        """Those of `refused_by` that said so themselves, with what they were asked for."""
        self._bundles: IndexesByNode = {}
        self._prepared: set[bytes] = set()
        self._outcome_unknown: set[bytes] = set()
        self._topology_value: str | None = None
        self._has_changed = False
        for index, resources in assignment.items():
            self._bundles.setdefault(resources.id, []).append(index)
        for node_id, indexes in self._bundles.items():
            self._topology_value = view.by_node[node_id].labels.get(group.topology_label)
            view.hold(node_id, group, indexes)

    def run(self, done: Callable[[], object]) -> None:
        self.started, self._done = True, done
        if not self._bundles:  # It was prepared before our restart.
            self._commit(self.group.placed(), {})
        elif self.group.state == REMOVED:
            self._decide()
        else:
            self.group.attempts += 1
            self._ask_all(self._bundles, _PREPARE, self._note_prepare, self._decide)

    def _ask_all(
        self,
        bundles: IndexesByNode,
        method: str,
        note: Callable[[bytes, PeerReply], None],
        done: Callable[[], object],
    ) -> None:
        countdown = Countdown(len(bundles), done)

        def answered(node_id: bytes, reply: PeerReply) -> None:
            note(node_id, reply)
            countdown.tick()

        def ask_each() -> Steps:
            for node_id, indexes in bundles.items():
                if (node := self._nodes.alive.get(node_id)) is None:
                    answered(node_id, NODE_IS_GONE)
                else:
                    specs = self.group.bundle_specs(indexes, node_id if method == _COMMIT else b"")
                    request = _BUNDLES_OF[method].repeated(specs)
                    self._ask(node, method, request, partial(answered, node_id))
                yield

        self._env.resumable.run(ask_each())

    def _ask(
        self, node: Node, method: str, payload: bytes, done: Callable[[PeerReply], None]
    ) -> None:
        """A commit that we repeat after our restart takes nothing from a raylet, so it need not
        wait for it to connect. One that died while we were down is found out at once."""

        def unreachable(reply: PeerReply) -> None:
            if reply.was_refused and not node.has_connected:
                for index in self.group.vacate(node.id):
                    self._view.release(node.id, (self.group.id, index))
                request.owner_ended()

        request = Request(
            self._env,
            node.address,
            RAYLET + method,
            payload,
            done,
            None,
            scope=node.scope,
            unreachable=unreachable,
        )

    def _note_prepare(self, node_id: bytes, reply: PeerReply) -> None:
        answer = parse_reply(reply, pb.PrepareBundleResourcesReply)
        if answer and answer.success:
            self._prepared.add(node_id)
        elif reply is not NODE_IS_GONE:
            self.refused_by.add(node_id)
            if answer is None:
                self._outcome_unknown.add(node_id)
            else:
                needs = self.group.needs
                self.lacked_room[node_id] = Counter(needs[each] for each in self._bundles[node_id])

    def _decide(self) -> None:
        group = self.group
        prepared = {node_id for node_id in self._prepared if node_id in self._nodes.alive}
        hosts = set(group.node_ids)
        if group.state == REMOVED:
            keep: set[bytes] = set()
        elif len(prepared) == len(self._bundles):
            keep = prepared
        else:
            keep = prepared & hosts  # Rolling back there would kill the group's healthy workers.
        roll_back: IndexesByNode = {}
        for node_id, indexes in self._bundles.items():
            if node_id in keep:
                continue
            if node_id in prepared or node_id in self._outcome_unknown:
                roll_back[node_id] = indexes
            else:
                for index in indexes:
                    self._view.release(node_id, (group.id, index))
        if not keep:
            self._finish(roll_back)
            return
        kept = {node_id: indexes for node_id, indexes in self._bundles.items() if node_id in keep}
        # Ray's server cannot load a PREPARED group that has a gap. One that would is stored only
        # after the commit, as RESCHEDULING.
        if sum(map(len, kept.values())) == group.node_ids.count(b""):
            for node_id, indexes in kept.items():
                self._occupy(node_id, indexes)
            self._table.move(group, PREPARED)
        self._commit(kept, roll_back)

    def _occupy(self, node_id: bytes, indexes: list[int]) -> None:
        if self._bundles:
            self.group.topology_value = self._topology_value
        for index in indexes:
            self.group.node_ids[index] = node_id

    def _commit(self, bundles: IndexesByNode, roll_back: IndexesByNode) -> None:
        def note(node_id: bytes, reply: PeerReply) -> None:
            if reply.ok and node_id in self._nodes.alive:
                self._occupy(node_id, bundles[node_id])
                self._has_changed = True
                for index in bundles[node_id]:
                    self._view.committed(node_id, (self.group.id, index))
            elif node_id in self._nodes.alive and reply is not NODE_IS_GONE:
                self.refused_by.add(node_id)
                roll_back[node_id] = bundles[node_id]

        self._ask_all(bundles, _COMMIT, note, lambda: self._finish(roll_back))

    def _finish(self, roll_back: IndexesByNode) -> None:
        group = self.group
        for node_id, indexes in roll_back.items():
            if evicted := group.vacate(node_id):  # Their workers die with the roll-back.
                roll_back[node_id] = sorted({*indexes, *evicted})
                self._has_changed = True
        if group.state == PREPARED:
            self._table.move(group, CREATED if group.is_whole else RESCHEDULING)
        elif self._has_changed and group.state != REMOVED:
            self._table.move(group, RESCHEDULING)
        remove_bundles(self._env, self._nodes, self._view, group, roll_back, self._done)
