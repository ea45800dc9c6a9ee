"""Turns the events that a node's aggregator forwards into the parts that workers send."""

from gcs.base import ids
from gcs.protos import common_pb2
from gcs.protos import events_pb2 as pb
from gcs.protos.tasks_pb2 import TaskEvents


def to_task_events(event: pb.RayEvent) -> TaskEvents | None:
    """None for an event that is not about a task."""
    match event.event_type:
        case pb.RayEvent.TASK_DEFINITION_EVENT:
            task = event.task_definition_event
            part = _definition(task, task.task_name, task.task_func, task.task_type)
            if task.task_type == common_pb2.ACTOR_CREATION_TASK:
                part.task_info.actor_id = task.task_id[-ids.ACTOR :]
            return part
        case pb.RayEvent.ACTOR_TASK_DEFINITION_EVENT:
            call = event.actor_task_definition_event
            part = _definition(call, call.actor_task_name, call.actor_func, common_pb2.ACTOR_TASK)
            part.task_info.actor_id = call.actor_id
            return part
        case pb.RayEvent.TASK_LIFECYCLE_EVENT:
            return _progress(event.task_lifecycle_event)
        case pb.RayEvent.TASK_PROFILE_EVENT:
            profile = event.task_profile_events
            return TaskEvents(
                task_id=profile.task_id,
                attempt_number=profile.attempt_number,
                job_id=profile.job_id,
                profile_events=profile.profile_events,
            )
    return None


def _definition(
    source: pb.TaskDefinitionEvent | pb.ActorTaskDefinitionEvent,
    name: str,
    function: common_pb2.FunctionDescriptor,
    task_type: common_pb2.TaskType,
) -> TaskEvents:
    info = {
        field.name: value
        for field, value in source.ListFields()
        if field.name in _SAME_IN_A_DEFINITION
    }
    part = TaskEvents(
        task_id=source.task_id,
        attempt_number=source.task_attempt,
        job_id=source.job_id,
        task_info=info,
    )
    part.task_info.type, part.task_info.name = task_type, name
    part.task_info.func_or_class_name = _display_name(function)
    part.task_info.runtime_env_info.serialized_runtime_env = source.serialized_runtime_env
    return part


def _progress(source: pb.TaskLifecycleEvent) -> TaskEvents:
    # Only what is set is copied: an empty field would erase an earlier part's.
    update = {
        field.name: value
        for field, value in source.ListFields()
        if field.name in _SAME_IN_AN_UPDATE
    }
    part = TaskEvents(
        task_id=source.task_id,
        attempt_number=source.task_attempt,
        job_id=source.job_id,
        state_updates=update,
    )
    if source.HasField("ray_error_info"):
        part.state_updates.error_info.CopyFrom(source.ray_error_info)
    for field, value in source.task_log_info.ListFields():
        setattr(part.state_updates.task_log_info, field.name, value)
    for step in source.state_transitions:
        nanoseconds = step.timestamp.seconds * 10**9 + step.timestamp.nanos
        part.state_updates.state_ts_ns[step.state] = max(0, min(nanoseconds, 2**63 - 1))
    return part


def _display_name(function: common_pb2.FunctionDescriptor) -> str:
    if function.HasField("cpp_function_descriptor"):
        return function.cpp_function_descriptor.function_name
    java, python = function.java_function_descriptor, function.python_function_descriptor
    names = [java.class_name, java.function_name]
    names += [name.rpartition(".")[2] for name in (python.class_name, python.function_name)]
    return ".".join(filter(None, names))


_SAME_IN_A_DEFINITION = {
    "task_id",
    "job_id",
    "parent_task_id",
    "placement_group_id",
    "language",
    "required_resources",
    "call_site",
    "label_selector",
    "fallback_strategy",
    "is_detached_actor",
}
_SAME_IN_AN_UPDATE = {"node_id", "worker_id", "worker_pid", "is_debugger_paused", "actor_repr_name"}
