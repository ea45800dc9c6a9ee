"""After every step: the running counts equal a recount, and no admission has passed a quota."""

from collections import Counter, defaultdict

from gcs.base import ids
from gcs.base.holdings import RESOURCE
from gcs.cluster.actors.record import DEAD
from gcs.cluster.groups.record import PENDING
from gcs.cluster.quotas.record import COUNTED, Quota, Scope, counted_use
from gcs.placement.shapes import UNIT
from gcs.ports.store import Table

_KEY_PREFIX = b"@namespace_simulated:"


def key_of(job_id, number):
    """In the namespace `simulated`, a key says whose it is."""
    return job_id + b"%d" % number


class QuotaChecks:
    def __init__(self, world):
        self.world = world
        self._revivals = {}
        world.after_step.append(self._check)
        world.on_start.append(self._forget)
        self._forget(world.cluster)

    def _forget(self, cluster):
        """A crash takes back what the last step freed."""
        self._before = None
        holdings = self.world.env.holdings
        charge, self._has_changed = holdings.charge, True

        def watched_charge(owner, account, *amounts):
            self._has_changed |= bool(owner) and account.place != "ram"
            charge(owner, account, *amounts)

        holdings.charge = watched_charge

    def _check(self):
        if (world := self.world).server is None:
            return
        if not (self._has_changed or world.server.store.changes):
            return  # Most steps are health checks.
        self._has_changed = False
        use, revived = self._recount()
        holdings = world.env.holdings
        counted = {Scope("job", key.hex()): each for key, each in holdings.jobs.items()}
        counted |= {Scope("namespace", key): each for key, each in holdings.namespaces.items()}
        running = {who: +_as_counter(holder) for who, holder in counted.items()}
        assert {who: held for who, held in running.items() if held} == use
        self._check_calls_and_memory()
        before, self._before = self._before, (use, revived)
        for who, held in use.items() if before else ():
            for name, limit in _limits(world, who).items():
                grown = held[name] - before[0].get(who, Counter())[name]
                if name == "actors":  # Lineage brings an actor back whatever the quota.
                    grown -= revived[who] - before[1][who]
                assert held[name] <= limit or grown <= 0, f"{who} was let past its {name}"

    def _recount(self):
        cluster, by_job, revivals = self.world.cluster, defaultdict(Counter), Counter()
        for actor in cluster.actor_table.by_id.values():
            held = by_job[job_id := ids.job_of(actor.id)]
            held["actors"] += actor.state != DEAD
            assert actor.holds_quota or not actor.shape or not (actor.launch or actor.worker_id)
            assert not (actor.holds_quota and actor.state == DEAD)
            held.update(dict(actor.shape) if actor.holds_quota else {})
            self._revivals[actor.id] = job_id, actor.lineage_restarts
        for job_id, count in self._revivals.values():
            revivals.update(dict.fromkeys(self._scopes(job_id), count))
        for group in cluster.group_table.by_id.values():
            held = by_job[ids.job_of(group.id)]
            held["groups"] += 1
            is_queued = group in cluster.group_scheduler.waiting or group.state != PENDING
            assert group.holds_quota or not (is_queued or any(group.node_ids))
            for need in group.needs if group.holds_quota else ():
                held.update(dict(need.shape))
        for job_id, size in self._stored_bytes().items():
            by_job[job_id]["bytes"] += size
        use = defaultdict(Counter)
        for job_id, held in by_job.items():
            for who in self._scopes(job_id):
                use[who] += held
        return {who: held for who, held in use.items() if held}, revivals

    def _scopes(self, job_id):
        namespace = self.world.namespaces.get(job_id)
        return [Scope("job", job_id.hex()), *[Scope("namespace", namespace)] * bool(namespace)]

    def _stored_bytes(self):
        store, stored = self.world.server.store, Counter()
        for key, row in store.items(Table.ACTOR_SPECS, b""):
            stored[ids.job_of(key)] += len(row)
        for key, row in store.items(Table.KV, _KEY_PREFIX):
            stored[key.removeprefix(_KEY_PREFIX)[: ids.JOB]] += len(key) + len(row)
        return stored

    def _check_calls_and_memory(self):
        """What jobs are charged is part of the ledger's accounts, and all of some."""
        whole, parts = self.world.env.ledger.usage(), Counter()
        for holder in self.world.env.holdings.jobs.values():
            for account, (entries, size) in holder.accounts.items():
                assert entries >= 0 and size >= 0
                parts[account] += size
        for name in ("actors", "placement_groups", "jobs"):
            assert parts["ram", name] == whole[name].bytes
        assert parts["ram", "incoming_calls"] <= whole["incoming_calls"].bytes


def waits_for_quota(world, claimant):
    """Only if it really would pass one."""
    if claimant.holds_quota or not claimant.shape:
        return False
    holdings, job_id = world.env.holdings, ids.job_of(claimant.id)
    namespace = world.namespaces.get(job_id, "")
    for who, holder in (
        (Scope("job", job_id.hex()), holdings.of_job(job_id)),
        (Scope("namespace", namespace), holdings.of_namespace(namespace)),
    ):
        limits, held = _limits(world, who), _as_counter(holder)
        if any(held[name] + more > limits.get(name, 1e30) for name, more in claimant.shape):
            return True
    raise AssertionError("It waits although its quotas have room")


def _as_counter(holder):
    resources = {a.name: size for a, (_, size) in holder.accounts.items() if a.place == RESOURCE}
    return Counter(counted_use(holder) | resources)


def _limits(world, who):
    quotas, limits = world.cluster.quotas.by_scope, {}
    for scope in [Scope("each_job")] * (who.kind == "job") + [who]:
        quota = quotas.get(scope, Quota())
        limits |= {n: getattr(quota, n) for n in COUNTED if getattr(quota, n) is not None}
        limits |= {name: amount * UNIT for name, amount in quota.resources.items()}
    return limits
