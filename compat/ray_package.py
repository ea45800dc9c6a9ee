"""What a Ray package tells of its protocol. Its files are only read, and nothing of it is run."""

import re
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

_BINARIES = ("core/src/ray/gcs/gcs_server", "core/src/ray/raylet/raylet")
_LAUNCHER = "_private/services.py"
_SCHEMA_START = re.compile(
    rb"\n.(?:src/ray/protobuf|opentelemetry/proto)/[\w/]+\.proto\x12", re.DOTALL
)
_SCHEMA_END = b"b\x06proto3"  # The syntax is a schema's last field.


@dataclass(frozen=True)
class RayFacts:
    version: str
    schemas: list[FileDescriptorProto]
    flags: set[str]
    """Those that Ray passes to its server."""
    settings: set[str]


def fetch(version: str, cache: Path) -> Path:
    """The folder of that release's package, with only the files that `read` needs."""
    if not (package := cache / version / "ray").exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            wanted = ["--only-binary=:all:", f"--dest={scratch}", f"ray=={version}"]
            subprocess.run([*download, *wanted], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                names = [f"ray/{name}" for name in (*_BINARIES, _LAUNCHER, "_version.py")]
                wheel.extractall(Path(scratch, "whole"), names)
            Path(scratch, "whole").rename(package.parent)
    return package


def read(package: Path) -> RayFacts:
    server, raylet = ((package / name).read_bytes() for name in _BINARIES)
    launcher = (package / _LAUNCHER).read_text().partition("def start_gcs_server(")[2]
    flags = re.findall(r'"--([\w-]+)', launcher.partition("\ndef ")[0])
    (version,) = re.findall(r'(?m)^version = "(.*)"', (package / "_version.py").read_text())
    return RayFacts(
        version,
        list((_schemas_in(raylet) | _schemas_in(server)).values()),
        {flag.replace("-", "_") for flag in flags},
        {name.decode() for name in re.findall(rb"(?<=\0)RAY_(\w+)(?=\0)", server)},
    )


def _schemas_in(binary: bytes) -> dict[str, FileDescriptorProto]:
    found = {}
    for start in _SCHEMA_START.finditer(binary):
        end = binary.find(_SCHEMA_END, start.start()) + len(_SCHEMA_END)
        try:
            schema = FileDescriptorProto.FromString(binary[start.start() : end])
        except DecodeError:
            continue
        found[schema.name] = schema
    return found
