import os

import grpc
import pytest

from tests.services.test_pubsub import CONTROL, JOBS, Subscriber


def test_a_group_past_the_limit_of_bundles_is_told_which_limit(new_server):
    client = new_server(settings={"MAX_BUNDLES_PER_GROUP": 16}).start().connect()

    def create(count):
        spec = {
            "placement_group_id": os.urandom(14) + b"\1\0\0\0",
            "bundles": [{"unit_resources": {"GPU": 1}}] * count,
        }
        return client.call("CreatePlacementGroup", placement_group_spec=spec).status

    assert "MAX_BUNDLES_PER_GROUP is 16" in create(17).message
    assert not create(16).code
    assert client.status()["accounts"]["placement_groups"]["entries"] == 1


def test_past_the_limit_of_subscribers_a_newcomer_waits_for_one_to_leave(new_server):
    client = new_server(settings={"MAX_SUBSCRIBERS": 16}).start().connect()
    first, *_ = (Subscriber(client, CONTROL, JOBS) for _ in range(16))

    with pytest.raises(grpc.RpcError, match="MAX_SUBSCRIBERS") as refusal:
        Subscriber(client, CONTROL, JOBS)

    assert refusal.value.code().name == "UNAVAILABLE"
    first.command(JOBS, b"", kind="unsubscribe_message")
    Subscriber(client, CONTROL, JOBS)
