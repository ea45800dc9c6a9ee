"""A pass of `gcs rebalance --apply`, as a step of a scenario, with its own peak of memory."""

import asyncio
import json
from pathlib import Path
from typing import Any

from google.protobuf.wrappers_pb2 import StringValue

from benchmarks.harness.bench import Bench, check
from benchmarks.sizes import MIB, mib

_MOVES_AT_ONCE = 3
_MOST_GROWTH_BYTES = 5 * MIB
_POLL_PERIOD_S = 0.02


async def rebalance(bench: Bench, strategy: str) -> None:
    """With the loosest thresholds, so that the plan has to consider as much as it ever can."""
    await asyncio.sleep(1)  # The raylets report their last changes.
    before_bytes = bench.meter.rss_bytes()
    _reset_high_water_mark(await bench.serving_pid())  # The meter keeps the peak so far.
    async with bench.phase(f"{strategy}: plan") as tally:
        arguments = {"strategy": strategy, "max_moves": 1000, "tolerance": 0, "below": 1}
        plan = await tally.timed(_ask(bench, "PlanRebalance", **arguments))
    moves = plan["moves"]
    check(moves, f"{strategy} found nothing to move")
    await bench.measure(
        f"{strategy}: actors move", lambda i: _move(bench, moves[i]), len(moves), _MOVES_AT_ONCE
    )
    bench.meter.rss_bytes()
    grown_bytes = max(0, bench.meter.high_water_bytes - before_bytes)
    bench.facts[f"peak added by a {strategy} pass (MiB)"] = grown_bytes / MIB
    bench.expect(
        grown_bytes <= _MOST_GROWTH_BYTES, f"a {strategy} pass added {mib(grown_bytes)} MiB"
    )


def _reset_high_water_mark(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


async def _move(bench: Bench, move: dict[str, Any]) -> None:
    actor_id, target = move["actor_id"], move["target"]
    begun = await _ask(bench, "MoveActor", actor_id=actor_id, source=move["source"], target=target)
    check(not begun["refusal"], f"a move was refused: {begun['refusal']}")
    while True:
        await asyncio.sleep(_POLL_PERIOD_S)
        actor = await _ask(bench, "LocateActor", actor_id=actor_id)
        check(actor["state"] != "DEAD", "a moved actor died")
        if actor["state"] == "ALIVE" and actor["restarts"] > begun["restarts"]:
            check(actor["node_id"] == target, "a moved actor is not on its target")
            return


async def _ask(bench: Bench, method: str, **arguments: Any) -> dict[str, Any]:
    request = StringValue(value=json.dumps(arguments)).SerializeToString()
    reply = await bench.cluster.gcs.call_path(f"/lean_gcs.Admin/{method}", request)
    answer: dict[str, Any] = json.loads(StringValue.FromString(reply).value)
    return answer
