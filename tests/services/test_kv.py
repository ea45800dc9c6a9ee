import os

import pytest

from tests.real_ray.harness.waiting import wait_until

NOT_FOUND, KEY_ERROR = 17, 2


@pytest.mark.parametrize("size", [0, 10, 70_000, 3 << 20])
def test_a_value_comes_back_and_is_only_replaced_on_request(client, size):
    first, second = os.urandom(size), os.urandom(size + 1)
    entry = {"namespace": b"n", "key": b"k"}

    assert client.call("InternalKVGet", **entry).status.code == NOT_FOUND
    assert client.call("InternalKVPut", **entry, value=first).added
    assert not client.call("InternalKVPut", **entry, value=second).added
    reply = client.call("InternalKVGet", **entry)
    assert (reply.status.code, reply.value) == (0, first)
    assert not client.call("InternalKVPut", **entry, value=second, overwrite=True).added
    found = client.call("InternalKVMultiGet", namespace=b"n", keys=[b"k", b"other", b"k"]).results
    assert [(each.key, each.value) for each in found] == [(b"k", second)]
    assert client.call("InternalKVExists", **entry).exists
    assert client.call("InternalKVDel", **entry).deleted_num == 1
    assert not client.call("InternalKVExists", **entry).exists


def test_prefixes_stay_within_their_namespace(client):
    keys = {b"a%d" % number for number in range(1200)} | {b"a\xff\xff"}
    puts = [client.start("InternalKVPut", namespace=b"n", key=key) for key in (*keys, b"b")]
    puts.append(client.start("InternalKVPut", namespace=b"n2", key=b"a-elsewhere"))
    assert all(put.result().added for put in puts)

    listed = client.call("InternalKVKeys", namespace=b"n", prefix=b"a").results
    deleted = client.call("InternalKVDel", namespace=b"n", key=b"a", del_by_prefix=True)

    assert sorted(listed) == sorted(keys)
    assert deleted.deleted_num == len(keys)
    assert {b"b", b"a-elsewhere", b"gcs_pid"} <= set(client.call("InternalKVKeys").results)


def test_a_key_cannot_pose_as_another_namespace(client):
    assert client.call("InternalKVPut", key=b"@namespace_n:k").status.code == KEY_ERROR


def test_a_pinned_package_goes_when_its_pin_expires(client):
    for uri, seconds in (("gcs://short.zip", 1), ("gcs://long.zip", 600)):
        client.call("PinRuntimeEnvURI", uri=uri, expiration_s=seconds)
        client.call("InternalKVPut", key=uri.encode(), value=b"zip")

    wait_until(
        lambda: not client.call("InternalKVExists", key=b"gcs://short.zip").exists, "it goes"
    )
    assert client.call("InternalKVExists", key=b"gcs://long.zip").exists
