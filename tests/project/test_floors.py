import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.wire.server import REPOSITORY


def test_the_oldest_set_has_every_floor_and_nothing_has_a_ceiling():
    lines = (REPOSITORY / "constraints-oldest.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    pins = {canonicalize_name(name): Version(version) for name, version in pins.items()}
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]

    for requirement in map(Requirement, project["dependencies"]):
        (floor,) = requirement.specifier
        assert floor.operator == ">="
        if not requirement.marker:
            assert pins[requirement.name] == Version(floor.version)
