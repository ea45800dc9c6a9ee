"""Ray's own message classes, so that the fleet shares no schema with the server under test."""

from importlib import import_module
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

# Ray ships no type stubs for these modules.
Message = Any
autoscaler: Any = import_module("ray.core.generated.autoscaler_pb2")
common: Any = import_module("ray.core.generated.common_pb2")
core_worker: Any = import_module("ray.core.generated.core_worker_pb2")
node_manager: Any = import_module("ray.core.generated.node_manager_pb2")
pubsub: Any = import_module("ray.core.generated.pubsub_pb2")
service: Any = import_module("ray.core.generated.gcs_service_pb2")
tables: Any = import_module("ray.core.generated.gcs_pb2")

# The wheel has no Python classes for the syncer. A map is written as its repeated entries.
_SYNCER_SCHEMA = """
name: "fleet_syncer.proto" syntax: "proto3"
message_type { name: "Batch"
  field { number: 1 name: "messages" label: LABEL_REPEATED type_name: "Sync" } }
message_type { name: "Sync"
  field { number: 1 name: "version" type: TYPE_INT64 }
  field { number: 3 name: "sync_message" type: TYPE_BYTES }
  field { number: 4 name: "node_id" type: TYPE_BYTES } }
message_type { name: "View"
  field { number: 1 name: "resources_available" label: LABEL_REPEATED type_name: "Amount" }
  field { number: 2 name: "resources_total" label: LABEL_REPEATED type_name: "Amount" }
  field { number: 4 name: "idle_duration_ms" type: TYPE_INT64 }
  field { number: 6 name: "draining_deadline_timestamp_ms" type: TYPE_INT64 }
  field { number: 7 name: "node_activity" label: LABEL_REPEATED type: TYPE_STRING }
  field { number: 8 name: "labels" label: LABEL_REPEATED type_name: "Label" } }
message_type { name: "Amount"
  field { number: 1 name: "key" type: TYPE_STRING }
  field { number: 2 name: "value" type: TYPE_DOUBLE } }
message_type { name: "Label"
  field { number: 1 name: "key" type: TYPE_STRING }
  field { number: 2 name: "value" type: TYPE_STRING } }
"""
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SYNCER_SCHEMA, descriptor_pb2.FileDescriptorProto()))
SyncBatch: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Batch"))
ResourceView: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("View"))
