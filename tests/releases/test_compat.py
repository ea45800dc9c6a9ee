"""The comparison with a release, on the installed Ray and on altered copies of its facts."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
import ray

from compat import report
from compat.ray_package import read
from gcs.releases.profiles import PROFILES, find_profile

PROFILE = find_profile(ray.__version__)


@pytest.fixture(scope="module")
def installed():
    return read(Path(ray.__file__).parent)


def test_the_installed_ray_has_no_conflict_with_its_own_profile_only(installed):
    assert report.conflicts(installed, PROFILE) == []
    assert "PubMessage: our sequence_id is 15 (int64), but Ray's sequence_id is 14 (int64)" in (
        report.conflicts(installed, PROFILES["2.56"])
    )


def test_each_kind_of_change_is_reported(installed):
    schemas = deepcopy(installed.schemas)
    messages = {message.name: message for each in schemas for message in each.message_type}
    services = {service.name: service for each in schemas for service in each.service}
    messages["InternalKVGetRequest"].field[1].number = 9
    services["InternalKVGcsService"].method.add(name="Swap", input_type=".ray.rpc.SwapRequest")
    later = replace(
        installed,
        schemas=schemas,
        flags=installed.flags | {"colour"},
        settings=installed.settings - {"health_check_period_ms"},
    )

    assert report.conflicts(later, PROFILE) == [
        "InternalKVGetRequest: our namespace is 2 (bytes), but Ray's namespace is 9 (bytes)",
        "Ray passes --colour, which we refuse",
    ]
    assert report.changes(installed, later, PROFILE) == {
        "Methods": ["+ InternalKVGcsService/Swap(SwapRequest)"],
        "Messages": ["~ InternalKVGetRequest.namespace = 9 (bytes), not 2 (bytes)"],
        "Flags": ["+ colour"],
        "Settings": ["- health_check_period_ms (we read it)"],
    }
