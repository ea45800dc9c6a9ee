"""One seeded run: random work under faults, a calm in which it must settle, and a clean end."""

from gcs.cluster.groups.record import CREATED
from gcs.protos import common_pb2
from tests.simulation.checks import Checks
from tests.simulation.driver import ActorHandle, Driver, GroupHandle
from tests.simulation.operator import command, explain_wait, move, plan
from tests.simulation.raylet import Raylet
from tests.simulation.world import Faults, Process, World

_STRATEGIES = ("PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD")
_CALM_SECONDS = 150


class Scenario:
    def __init__(self, seed):
        self.world = world = World(
            seed,
            preemption=seed % 2 == 1,
            actor_concurrency=(1, 256)[seed % 3 > 0],
            group_concurrency=(1, 32)[seed % 5 > 0],
            max_parked_calls=(6, 1000)[seed % 7 > 0],
        )
        self.random = world.random
        self.checks = Checks(world)
        self.actors, self.groups = [], []
        self._leaving_scope = set()
        self.has_quotas = seed % 4 > 1
        self.operator = Process(world)

    def run(self, actions=80):
        world = self.world
        for step in (self.add_node, self.add_driver):
            for _ in range(3):
                step()
            world.run()
        world.faults = Faults(*self.random.choices([0, 0.05, 0.2], k=3))
        weights = {
            self.add_node: 2,
            self.lose_node: 2,
            self.add_driver: 3,
            self.end_driver: 1,
            self.add_actor: 12,
            self.end_actor: 5,
            self.lose_worker: 4,
            self.add_group: 10,
            self.remove_group: 4,
            self.run_task: 3,
            self.rebalance: 4,
            self.ask_why: 1,
            self.restart_server: 3,
        }
        if self.has_quotas:
            weights |= {self.change_quota: 8, self.put_value: 5, self.evict_job: 1}
        # Each run leans one way, so that some fill the cluster with groups and some with actors.
        weights[self.pick([self.add_group, self.add_actor, self.restart_server])] *= 3
        if world.settings.preemption:
            weights[self.add_group] *= 2
        for action in self.random.choices(list(weights), list(weights.values()), k=actions):
            action()
            world.run(self.random.choice([0.002, 0.02, 0.2, 2]) * self.random.random())
        world.faults = Faults()
        world.run(_CALM_SECONDS)
        self.checks.converged()
        self.end_everything()

    def end_everything(self):
        world = self.world
        operator = Raylet(world)
        for driver in self.drivers():
            driver.exit()
        for actor in self.actors:
            if actor.spec.actor_creation_task_spec.is_detached:
                actor.kill(sender=operator)
        for group in self.groups:
            if (row := group.row) and row.is_detached:
                group.remove(sender=operator)
        command(self.operator, "RemoveKeys", namespace="simulated", apply=True)
        for who in ({"each_job": True}, {"namespace": "x"}, {"namespace": "y"}):
            command(self.operator, "UnsetQuota", **who)
        world.run(30)
        for raylet in list(world.raylets.values()):
            assert not (raylet.clients or raylet.bundles or raylet.queued), "A raylet is not idle"
            raylet.leave()
        world.run(45)
        self.checks.nothing_leaked()

    def pick(self, things):
        return self.random.choice(things) if (things := list(things)) else None

    def drivers(self):
        return [each for each in self.world.processes.values() if isinstance(each, Driver)]

    def some_driver(self):
        if not self.drivers():
            self.add_driver()
        return self.pick(each for each in self.drivers() if each.is_ready)

    def add_node(self):
        gpus = {"GPU": 1} if self.world.chance(0.4) else {}
        Raylet(self.world, {"zone": self.pick("ab")}, CPU=self.pick([2, 4, 4]), **gpus)

    def lose_node(self):
        if raylet := self.pick(self.world.raylets.values()):
            end = self.pick([raylet.die, raylet.leave])
            if self.world.chance(0.3):
                raylet.preempt(self.operator)
                self.world.later(self.pick([0.001, 0.1, 2]), lambda: raylet.is_alive and end())
            else:
                end()
        if len(self.world.raylets) < 3:
            self.add_node()

    def add_driver(self):
        if raylet := self.pick(self.world.raylets.values()):
            Driver(
                raylet,
                {"gcs.priority": self.pick("0123"), "gcs.rebalance": "true"},
                self.pick("xy"),
            )

    def end_driver(self):
        if driver := self.some_driver():
            self.pick([driver.exit, driver.die, lambda: driver.die(reported=False)])()

    def add_actor(self):
        if not (driver := self.some_driver()):
            return
        groups = [each for each in self.groups if each.hosts] + self.groups[-2:]
        groups = [each for each in groups if each.creation.reply is not None]
        actor = ActorHandle(
            driver,
            self.pick([None, {"CPU": 1}, {"CPU": 1}, {"GPU": 1}]),
            self.pick(groups) if self.world.chance(0.5) else None,
            max_actor_restarts=self.pick([0, 1, 3, -1]),
            is_detached=self.world.chance(0.25),
            name=self.pick(["", "", "", "a", "b"]),
        )
        self.actors.append(actor)
        self.checks.handles[actor.id] = actor
        if not actor.spec.actor_creation_task_spec.is_detached and self.world.chance(0.1):
            self._leaving_scope.add(actor)  # Nobody kept its handle.
            actor.go_out_of_scope(lambda reply: actor.forget())

    def end_actor(self):
        actor = self.pick(each for each in self.actors if each.creation and each.owner.is_alive)
        if actor is None:
            return
        if actor.spec.actor_creation_task_spec.is_detached or self.world.chance(0.5):
            actor.kill(no_restart=self.world.chance(0.5))
        elif actor not in self._leaving_scope:
            self._leaving_scope.add(actor)
            then = self.pick([actor.forget, actor.restart_from_lineage])
            actor.go_out_of_scope(lambda reply: then())

    def lose_worker(self):
        raylets = self.world.raylets.values()
        if worker := self.pick(each for raylet in raylets for each in raylet.workers):
            exit_type = self.pick([common_pb2.SYSTEM_ERROR] * 3 + [common_pb2.USER_ERROR])
            worker.die(exit_type, reported=self.world.chance(0.7))

    def add_group(self):
        if not (driver := self.some_driver()):
            return
        count = self.pick([1, 1, 2, 3])
        kinds = [{"CPU": 1}, {"CPU": 1}, {"CPU": 2}, {"CPU": 4}, {"CPU": 1, "GPU": 1}]
        selectors = [{}, {}, {}, {"zone": "a"}, {"zone": "!a"}]
        group = GroupHandle(
            driver,
            self.random.choices(kinds, k=count),
            self.pick(_STRATEGIES),
            self.random.choices(selectors, k=count),
            is_detached=self.world.chance(0.2),
            topology_strategy={"zone": "STRICT_PACK"} if self.world.chance(0.15) else {},
        )
        self.groups.append(group)

    def remove_group(self):
        known = [each for each in self.groups if each.creation.reply is not None]
        if (group := self.pick(known)) and (driver := self.some_driver()):
            group.remove(sender=driver)

    def run_task(self):
        if raylet := self.pick(self.world.raylets.values()):
            raylet.run_task(self.random.uniform(0.1, 8), CPU=self.pick([1, 2]))

    def rebalance(self):
        strategy = self.pick(["spread", "compact"])
        for planned in plan(self.world, strategy, below=1, tolerance=0)["moves"]:
            move(self.world, planned)

    def change_quota(self):
        who = [{"each_job": True}, {"namespace": self.pick("xy")}]
        if driver := self.some_driver():
            who.append({"job": driver.job_id.hex()})
        limits = [
            {"actors": self.pick([0, 2, 5])},
            {"groups": self.pick([1, 3])},
            {"bytes": self.pick([1000, 5000])},
            *[{"resources": {self.pick(["CPU", "CPU", "GPU"]): self.pick([0, 1, 2, 5])}}] * 3,
        ]
        if self.world.chance(0.25):
            command(self.operator, "UnsetQuota", **self.pick(who))
        else:
            command(self.operator, "SetQuota", **self.pick(who), **self.pick(limits))

    def put_value(self):
        if driver := self.some_driver():
            driver.put(self.pick(range(3)), self.pick([10, 900, 3000]))

    def evict_job(self):
        if job_id := self.pick(self.world.namespaces):
            detached = self.world.chance(0.5)
            command(self.operator, "Evict", job=job_id.hex(), detached=detached, apply=True)

    def ask_why(self):
        for group in self.world.cluster.group_table.by_id.values():
            assert bool(explain_wait(self.world, group)) == (group.state != CREATED)

    def restart_server(self):
        world = self.world
        if world.chance(0.7):  # Choose a moment at which there is something to lose.
            self.pick([self.add_actor, self.add_group, self.end_actor, self.remove_group])()
            world.run_until(lambda: world.server.store.changes and world.chance(0.3), 1)
        world.crash()
        world.run(self.pick([0, 0.3, 2]))
        world.start()
