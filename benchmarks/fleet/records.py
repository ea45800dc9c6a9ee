"""The records that Ray's processes send, with the fields and sizes seen on a real cluster."""

import random
import time
import uuid
from typing import Any

from benchmarks.fleet import protos
from benchmarks.fleet.protos import Message

SESSION_DIR = "/tmp/ray/session_2026-01-01_00-00-00_000000_10000"
ACTOR_CLASS_BYTES = 11_100  # A pickled class with one method.
RESOURCE_USAGE_BYTES = 24_800  # One report of a node's dashboard agent.
_ACTOR_HANDLE_BYTES = 267


def new_id(size: int = 28) -> bytes:
    return random.randbytes(size)


def nil_id(size: int) -> bytes:
    return b"\xff" * size


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def text_of_size(size: int) -> str:
    """Random text, so that no server gains from compressing or sharing it."""
    return random.randbytes(size // 2).hex()


def node_info(
    node_id: bytes, ip: str, port: int, resources: dict[str, float], is_head: bool
) -> Message:
    return protos.tables.GcsNodeInfo(
        node_id=node_id,
        node_manager_address=ip,
        node_manager_port=port,
        node_manager_hostname=f"host-{ip.replace('.', '-')}",
        node_name=ip,
        raylet_socket_name=f"{SESSION_DIR}/sockets/raylet",
        object_store_socket_name=f"{SESSION_DIR}/sockets/plasma_store",
        object_manager_port=port,
        metrics_export_port=port,
        runtime_env_agent_port=port,
        dashboard_agent_listen_port=port,
        resources_total=resources,
        start_time_ms=now_ms(),
        is_head_node=is_head,
        labels={"ray.io/node-id": node_id.hex()},
        state_snapshot={"state": "ACTIVE"},
        temp_dir="/tmp/ray",
        session_dir=SESSION_DIR,
    )


def worker_info(address: Message, pid: int, worker_type: str) -> Message:
    details = {
        "node_ip_address": address.ip_address.encode(),
        "plasma_store_socket": f"{SESSION_DIR}/sockets/plasma_store".encode(),
        "raylet_socket": f"{SESSION_DIR}/sockets/raylet".encode(),
    }
    if worker_type == "DRIVER":
        details |= {
            "driver_id": address.worker_id,
            "name": b"/home/ray/app.py",
            "start_time": str(now_ms()).encode(),
        }
    return protos.tables.WorkerTableData(
        is_alive=True,
        worker_address=address,
        worker_type=worker_type,
        worker_info=details,
        pid=pid,
        start_time_ms=now_ms(),
        worker_launch_time_ms=now_ms(),
        worker_launched_time_ms=now_ms(),
    )


def worker_exit(address: Message, job_id: bytes, exit_type: str, detail: str) -> Message:
    return protos.tables.WorkerTableData(
        worker_address=address,
        timestamp=int(time.time()),
        exit_type=exit_type,
        exit_detail=detail,
        end_time_ms=now_ms(),
        job_id=job_id,
    )


def job_info(job_id: bytes, driver: Message, pid: int, runtime_env_bytes: int) -> Message:
    runtime_env = "{}"
    if runtime_env_bytes:
        runtime_env = f'{{"env_vars": {{"SETTINGS": "{text_of_size(runtime_env_bytes)}"}}}}'
    return protos.tables.JobTableData(
        job_id=job_id,
        driver_ip_address=driver.ip_address,
        driver_pid=pid,
        driver_address=driver,
        entrypoint="python app.py",
        config={
            "runtime_env_info": {
                "serialized_runtime_env": runtime_env,
                "runtime_env_config": {"setup_timeout_seconds": 600, "eager_install": True},
            },
            "ray_namespace": str(uuid.uuid4()),
            "default_actor_lifetime": "NON_DETACHED",
            "py_driver_sys_path": ["/home/ray", "/home/ray"],
        },
    )


def driver_task_id(job_id: bytes) -> bytes:
    return nil_id(20) + job_id


def actor_class_key(job_id: bytes) -> bytes:
    return f"ActorClass:{job_id.hex()}:".encode() + job_id * 7


def actor_spec(
    job: Message, argument_bytes: int, name: str, is_detached: bool, cpus: int = 1
) -> Message:
    actor_id = new_id(12) + job.job_id
    parent = driver_task_id(job.job_id)
    resources = {"CPU": cpus} if cpus else {}
    arguments: list[Any] = []
    if argument_bytes:
        arguments = [{"data": random.randbytes(argument_bytes), "metadata": b"PYTHON"}]
    return protos.common.TaskSpec(
        type="ACTOR_CREATION_TASK",
        name="Worker.__init__",
        function_descriptor={
            "python_function_descriptor": {
                "module_name": "app",
                "class_name": "Worker",
                "function_name": "__init__",
                "function_hash": job.job_id.hex() * 4,
            }
        },
        job_id=job.job_id,
        task_id=nil_id(8) + actor_id,
        parent_task_id=parent,
        parent_counter=1,
        caller_id=parent,
        submitter_task_id=parent,
        caller_address=job.driver_address,
        args=arguments,
        required_resources=resources,
        required_placement_resources=resources,
        actor_creation_task_spec={
            "actor_id": actor_id,
            "name": name,
            "is_detached": is_detached,
            "max_concurrency": 1,
            "ray_namespace": job.config.ray_namespace,
            "extension_data": "0",
            "serialized_actor_handle": random.randbytes(_ACTOR_HANDLE_BYTES),
            "actor_generator_backpressure_num_objects": -1,
        },
        root_detached_actor_id=actor_id if is_detached else b"",
        runtime_env_info=job.config.runtime_env_info,
        job_config=job.config,
        depth=1,
        scheduling_strategy={"default_scheduling_strategy": {}},
        generator_backpressure_num_objects=-1,
        enable_task_events=True,
        call_site="",
        label_selector={},
        fallback_strategy={},
        num_objects_per_yield=1,
    )


def group_spec(job_id: bytes, bundle_count: int, strategy: str) -> Message:
    group_id = new_id(14) + job_id
    return protos.common.PlacementGroupSpec(
        placement_group_id=group_id,
        bundles=[
            {
                "bundle_id": {"placement_group_id": group_id, "bundle_index": index},
                "unit_resources": {"CPU": 1},
            }
            for index in range(bundle_count)
        ],
        strategy=strategy,
        creator_job_id=job_id,
        creator_actor_id=nil_id(16),
        creator_actor_dead=True,
        soft_target_node_id=nil_id(28),
    )
