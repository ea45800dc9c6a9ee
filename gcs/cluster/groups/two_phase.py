"""Reserves a group's bundles on raylets: prepare everywhere, record it, then commit."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from gcs.base.sliced import batches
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
    calls = [
        (node_id, batch)
        for node_id, indexes in bundles.items()
        for batch in adapters.removal_batches(env.ray.profile, indexes)
    ]
    countdown = Countdown(len(calls), done)
    for node_id, indexes in bundles.items():
        view.start_return(node_id, group.id, indexes)

    def ask_each() -> Steps:
        for node_id, indexes in calls:
            method, request = yield from adapters.removal_call(
                env.ray.profile, group.id, map(group.bundle_specs, batches(indexes))
            )
            release = _release(view, group, {node_id: indexes}, countdown)
            _ask_until_removed(env, nodes, node_id, method, request, release)
            yield

    env.resumable.run(ask_each())


def _ask_until_removed(
    env: Environment,
    nodes: Nodes,
    node_id: bytes,
    method: str,
    request: bytes,
    release: Steps,
    last: PeerReply | None = None,
) -> None:
    node = nodes.alive.get(node_id)
    if node is None or (last and last.ok):
        env.resumable.run(release)
        return
    again = partial(_ask_until_removed, env, nodes, node_id, method, request, release)
    if last:  # The bundle is still in use. To give up would lose its room for good.
        env.clock.call_later(_REMOVE_AGAIN_SECONDS, again)
    else:
        ask_raylet(env, node, method, request, again, CallKind.CLEANUP)


def _release(view: ResourceView, group: Group, bundles: IndexesByNode, end: Countdown) -> Steps:
    for node_id, indexes in bundles.items():
        for batch in batches(indexes):
            yield
            view.release(node_id, group.id, batch)
    end.tick()


class Placement:
    """One try. It holds its bundles in the view before the next group is looked at, and ends only
    when no raylet has anything of it left to answer."""

    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        nodes: Nodes,
        view: ResourceView,
        group: Group,
    ) -> None:
        self._env = env
        self._table = table
        self._nodes = nodes
        self._view = view
        self.group = group
        self.is_ready_to_run = False
        self.refused_by: set[bytes] = set()
        self.lacked_room: dict[bytes, Counter[Need]] = {}
        """Those of `refused_by` that said so themselves, with what they were asked for."""
        self._bundles: IndexesByNode = {}
        self._prepared: set[bytes] = set()
        self._outcome_unknown: set[bytes] = set()
        self._topology_value: str | None = None
        self._has_changed = False

    def hold(self, assignment: Assignment) -> Steps:
        """Raylets are asked in the order of `assignment`."""
        for index, resources in assignment.items():
            self._bundles.setdefault(resources.id, []).append(index)
        for node_id, indexes in self._bundles.items():
            for batch in batches(indexes):
                if host := self._view.by_node.get(node_id):
                    self._topology_value = host.labels.get(self.group.topology_label)
                    self._view.hold(node_id, self.group, batch)
                yield
        self.is_ready_to_run = True

    def run(self, done: Callable[[], object]) -> None:
        self.is_ready_to_run = False
        self._ending = Countdown(2, done)
        """It waits for the raylets' answers, and for the view to let go of the refused bundles."""
        if not self._bundles:  # It was prepared before our restart.
            self._ending.tick()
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
                parts = []
                for batch in batches(indexes):
                    specs = self.group.bundle_specs(batch, node_id if method == _COMMIT else b"")
                    parts.append(_BUNDLES_OF[method].repeated(specs))
                    yield
                if (node := self._nodes.alive.get(node_id)) is None:
                    answered(node_id, NODE_IS_GONE)
                else:
                    self._ask(node, method, b"".join(parts), partial(answered, node_id))

        self._env.resumable.run(ask_each())

    def _ask(
        self, node: Node, method: str, payload: bytes, done: Callable[[PeerReply], None]
    ) -> None:
        """A commit that we repeat after our restart takes nothing from a raylet, so it need not
        wait for it to connect. One that died while we were down is found out at once."""

        def unreachable(reply: PeerReply) -> None:
            if reply.was_refused and not node.has_connected:
                self._view.release(node.id, self.group.id, self.group.vacate(node.id))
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
        unused: IndexesByNode = {}
        for node_id, indexes in self._bundles.items():
            if node_id in keep:
                continue
            if node_id in prepared or node_id in self._outcome_unknown:
                roll_back[node_id] = indexes
            else:
                unused[node_id] = indexes
        self._env.resumable.run(_release(self._view, group, unused, self._ending))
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
                self._view.committed(node_id, self.group.id, bundles[node_id])
            elif node_id in self._nodes.alive and reply is not NODE_IS_GONE:
                self.refused_by.add(node_id)
                roll_back[node_id] = bundles[node_id]

        self._ask_all(bundles, _COMMIT, note, lambda: self._finish(roll_back))

    def _finish(self, roll_back: IndexesByNode) -> None:
        group = self.group
        # A roll-back kills all of the group's workers on a node.
        for node_id, evicted in group.vacate_each(roll_back).items():
            roll_back[node_id] = sorted({*roll_back[node_id], *evicted})
            self._has_changed = True
        if group.state == PREPARED:
            self._table.move(group, CREATED if group.is_whole else RESCHEDULING)
        elif self._has_changed and group.state != REMOVED:
            self._table.move(group, RESCHEDULING)
        remove_bundles(self._env, self._nodes, self._view, group, roll_back, self._ending.tick)
