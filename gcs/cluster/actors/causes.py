"""Why an actor died. The kind of cause picks the exception that its users get, and programs
match on the opening words of the texts."""

from gcs.cluster.actors.record import PENDING, UNREADY
from gcs.cluster.workers.record import describe_exit
from gcs.protos import common_pb2
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.common_pb2 import ActorDeathCause, ActorDiedErrorContext, NodeDeathInfo
from gcs.protos.peers_pb2 import RequestWorkerLeaseReply
from gcs.protos.workers_pb2 import WorkerTableData

_NODE_ENDINGS = {
    NodeDeathInfo.EXPECTED_TERMINATION: "terminated expectedly",
    NodeDeathInfo.UNEXPECTED_TERMINATION: "terminated unexpectedly",
    NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED: "preempted",
}
_USER_EXITS = (common_pb2.USER_ERROR, common_pb2.INTENDED_USER_EXIT)


def allows_restart(worker: WorkerTableData) -> bool:
    return worker.exit_type not in _USER_EXITS


def worker_died(worker: WorkerTableData) -> ActorDeathCause:
    if worker.HasField("creation_task_exception"):
        return ActorDeathCause(creation_task_failure_context=worker.creation_task_exception)
    if worker.exit_type == common_pb2.NODE_OUT_OF_MEMORY:
        return ActorDeathCause(oom_context=common_pb2.OomContext(error_message=worker.exit_detail))
    text = f"The actor is dead because its worker process has died. {describe_exit(worker)}"
    return _died(ActorDiedErrorContext.WORKER_DIED, text)


def node_died(node_id: bytes, death: NodeDeathInfo) -> ActorDeathCause:
    ending = _NODE_ENDINGS.get(death.reason, "terminated")
    cause = _died(
        ActorDiedErrorContext.NODE_DIED,
        f"The actor died because its node has died. It ran on {node_id.hex()}, and "
        f"the actor's node was {ending}: {death.reason_message}",
    )
    cause.actor_died_error_context.node_death_info.CopyFrom(death)
    return cause


def owner_died(owner_id: bytes, how: str) -> ActorDeathCause:
    text = f"The actor is dead because its owner has died. The owner was {owner_id.hex()}. {how}"
    return _died(ActorDiedErrorContext.OWNER_DIED, text)


def killed() -> ActorDeathCause:
    text = "The actor is dead because it was killed by `ray.kill`."
    return _died(ActorDiedErrorContext.RAY_KILL, text)


def removed_by_operator(why: str) -> ActorDeathCause:
    return _died(ActorDiedErrorContext.RAY_KILL, f"The actor is dead because {why}.")


def out_of_scope() -> ActorDeathCause:
    text = "The actor is dead because all references to the actor were removed."
    return _died(ActorDiedErrorContext.OUT_OF_SCOPE, text)


def references_deleted() -> ActorDeathCause:
    return _died(
        ActorDiedErrorContext.REF_DELETED,
        "The actor is dead because all references to the actor were removed including "
        "lineage ref count.",
    )


def evicted(why: str) -> ActorDeathCause:
    text = f"The actor's process was ended because its placement group was evicted. {why}"
    return _died(ActorDiedErrorContext.WORKER_DIED, text)


def moved(node_id: bytes) -> ActorDeathCause:
    text = f"The actor's process was ended by `gcs rebalance`, to restart on {node_id.hex()}."
    return _died(ActorDiedErrorContext.WORKER_DIED, text)


def spec_lost() -> ActorDeathCause:
    text = "The actor is dead because the control store could not read its stored definition."
    return _died(ActorDiedErrorContext.UNSPECIFIED, text)


def record_expired() -> ActorDeathCause:
    text = "The actor is dead, and the control store no longer has the record of how it died."
    return _died(ActorDiedErrorContext.UNSPECIFIED, text)


def unschedulable(text: str) -> ActorDeathCause:
    context = common_pb2.ActorUnschedulableContext(error_message=text)
    return ActorDeathCause(actor_unschedulable_context=context)


def group_removed(detail: str = "") -> ActorDeathCause:
    return unschedulable(f"The actor cannot start: its placement group was removed.\n{detail}")


def lease_failed(reply: RequestWorkerLeaseReply) -> ActorDeathCause | None:
    """None if the raylet's refusal is not final."""
    detail = reply.scheduling_failure_message
    match reply.failure_type:
        case RequestWorkerLeaseReply.SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED:
            text = f"The actor cannot start: its runtime env failed to be created.\n{detail}"
            context = common_pb2.RuntimeEnvFailedContext(error_message=text)
            return ActorDeathCause(runtime_env_failed_context=context)
        case RequestWorkerLeaseReply.SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED:
            return group_removed(detail)
        case (
            RequestWorkerLeaseReply.SCHEDULING_CANCELLED_UNSCHEDULABLE
            | RequestWorkerLeaseReply.SCHEDULING_CANCELLED_WORKER_STARTUP_FAILED
        ):
            return unschedulable(detail)
    return None


def add_identity(cause: ActorDeathCause, row: ActorTableData) -> None:
    """Say which actor it was. Call it before the row is marked dead."""
    if cause.HasField("actor_died_error_context"):
        context = cause.actor_died_error_context
        context.actor_id = row.actor_id
        context.class_name = row.class_name
        context.name = row.name
        context.ray_namespace = row.ray_namespace
        context.pid = row.pid
        context.node_ip_address = row.address.ip_address
        context.owner_id = row.owner_address.worker_id
        context.owner_ip_address = row.owner_address.ip_address
        context.never_started = row.state in (UNREADY, PENDING)


def explain(cause: ActorDeathCause) -> str:
    kind = cause.WhichOneof("context")
    if kind == "creation_task_failure_context":
        trace = cause.creation_task_failure_context.formatted_exception_string
        return "Its constructor failed: " + trace.strip().rpartition("\n")[2]
    return str(getattr(cause, kind).error_message) if kind else "No cause was recorded."


def _died(reason: ActorDiedErrorContext.Reason, text: str) -> ActorDeathCause:
    context = ActorDiedErrorContext(reason=reason, error_message=text)
    return ActorDeathCause(actor_died_error_context=context)
