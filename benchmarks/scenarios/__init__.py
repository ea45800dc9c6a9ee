"""The scenarios, in the order that the job runs them. Each also needs a line in `budgets.toml`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from benchmarks.harness.bench import Bench
from benchmarks.scenarios.aging import aging
from benchmarks.scenarios.churn import CHURN_RAY_CONFIG, CHURN_SETTINGS, churn
from benchmarks.scenarios.endings import JOB_END_RAY_CONFIG, endings, job_end, node_death
from benchmarks.scenarios.failover import failover
from benchmarks.scenarios.group_scaling import group_scaling
from benchmarks.scenarios.idle import idle
from benchmarks.scenarios.infeasible_groups import infeasible_groups
from benchmarks.scenarios.kv import kv, large_values, prefix_delete
from benchmarks.scenarios.large_cluster import huge_cluster, huge_job
from benchmarks.scenarios.large_groups import crowded_node, large_groups, unequal_group
from benchmarks.scenarios.list_storm import list_storm
from benchmarks.scenarios.lost_nodes import lost_nodes
from benchmarks.scenarios.many_actors import many_actors
from benchmarks.scenarios.many_nodes import many_nodes
from benchmarks.scenarios.many_pgs import many_pgs
from benchmarks.scenarios.many_tasks import many_tasks
from benchmarks.scenarios.mid_cluster import mid_cluster, mid_cluster_shared
from benchmarks.scenarios.noisy_neighbour import noisy_neighbour
from benchmarks.scenarios.over_budget import over_budget
from benchmarks.scenarios.real_ray import real_ray
from benchmarks.scenarios.restart import restart
from benchmarks.scenarios.slow_loads import slow_loads
from benchmarks.scenarios.spills import spills
from benchmarks.scenarios.stalled_clients import stalled_clients
from benchmarks.scenarios.stalled_subscriber import stalled_subscriber
from benchmarks.scenarios.stampede import stampede, stampede_small


@dataclass(frozen=True)
class Scenario:
    """`run` gets a cluster whose head has joined. Its docstring describes it in the report."""

    run: Callable[[Bench], Awaitable[None]]
    settings: Mapping[str, str] = field(default_factory=dict)  # Ours, without `GCS_SERVER_`.
    ray_config: Mapping[str, object] = field(default_factory=dict)  # Ray's `_system_config`.
    uses_real_ray: bool = False
    restarts: bool = False  # Ray's server then runs on Redis.
    has_standby: bool = False  # Both run on Redis, and ours with leader election.
    is_ours_only: bool = False  # It checks what Ray's server does not promise.
    watches_loop: bool = False  # It reports how long our loop is held, which costs a little CPU.
    overloads: bool = False  # Even at a small scale, calls are told to come back.


SCENARIOS = {
    scenario.run.__name__: scenario
    for scenario in (
        Scenario(idle),
        Scenario(kv),
        Scenario(many_nodes),
        Scenario(spills),
        Scenario(huge_cluster, is_ours_only=True, watches_loop=True),
        Scenario(
            huge_job,
            {"MAX_CALLS_PER_CONNECTION": "4096"},
            is_ours_only=True,
            restarts=True,
            watches_loop=True,
        ),
        Scenario(many_actors),
        Scenario(many_pgs),
        Scenario(group_scaling),
        Scenario(many_tasks),
        Scenario(aging),
        Scenario(stalled_subscriber),
        Scenario(stalled_clients),
        Scenario(list_storm),
        Scenario(mid_cluster),
        Scenario(mid_cluster_shared),
        Scenario(endings),
        Scenario(prefix_delete, {"MEMORY_BUDGET": "128MiB"}, watches_loop=True),
        Scenario(large_values),
        Scenario(job_end, ray_config=JOB_END_RAY_CONFIG, watches_loop=True),
        Scenario(node_death, watches_loop=True),
        Scenario(lost_nodes, {"MEMORY_BUDGET": "256MiB"}, watches_loop=True),
        Scenario(infeasible_groups, watches_loop=True),
        Scenario(large_groups, is_ours_only=True, watches_loop=True),
        Scenario(unequal_group, is_ours_only=True, watches_loop=True),
        Scenario(crowded_node, is_ours_only=True, watches_loop=True),
        Scenario(slow_loads),
        Scenario(churn, CHURN_SETTINGS, CHURN_RAY_CONFIG, is_ours_only=True),
        Scenario(over_budget, {"MEMORY_BUDGET": "256MiB"}, is_ours_only=True),
        Scenario(noisy_neighbour, {"MEMORY_BUDGET": "256MiB"}, is_ours_only=True),
        Scenario(stampede, {"MEMORY_BUDGET": "256MiB"}, is_ours_only=True, overloads=True),
        Scenario(stampede_small, {"MEMORY_BUDGET": "128MiB"}, is_ours_only=True, overloads=True),
        Scenario(restart, restarts=True),
        Scenario(failover, restarts=True, has_standby=True),
        Scenario(real_ray, uses_real_ray=True),
    )
}
