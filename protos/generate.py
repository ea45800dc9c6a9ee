"""Compile `protos/` into `gcs/protos/`. With `--check`, fail if that would change a file.

It runs in the oldest environment: generated code loads on later protobufs, but not on earlier ones.
"""

import sys
import tempfile
from importlib import resources
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = Path("gcs/protos")
# Each schema loads through our function, which can give it an older release's numbers.
USUAL_IMPORT = "from google.protobuf import descriptor_pool as _descriptor_pool"
OUR_IMPORT = "from gcs.protos import load as _load"


def compile_into(root: Path) -> None:
    sources = sorted(str(PACKAGE / path.name) for path in (ROOT / "protos").glob("*.proto"))
    arguments = [
        "protoc",
        f"-I{PACKAGE}={ROOT / 'protos'}",
        f"-I{resources.files('grpc_tools') / '_proto'}",
        f"--python_out={root}",
        f"--pyi_out={root}",
    ]
    if protoc.main(arguments + sources) != 0:
        sys.exit("protoc failed")
    for module in (root / PACKAGE).glob("*_pb2.py"):
        code = module.read_text().replace(USUAL_IMPORT, OUR_IMPORT)
        module.write_text(code.replace("_descriptor_pool.Default().AddSerializedFile", "_load"))


def generated_files(root: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (root / PACKAGE).glob("*_pb2.py*")}


def main() -> None:
    if sys.argv[1:] != ["--check"]:
        for name in generated_files(ROOT):
            (ROOT / PACKAGE / name).unlink()
        compile_into(ROOT)
        return
    with tempfile.TemporaryDirectory() as scratch:
        compile_into(Path(scratch))
        difference = generated_files(Path(scratch)).items() ^ generated_files(ROOT).items()
    if difference:
        names = ", ".join(sorted({name for name, _ in difference}))
        sys.exit(f"Out of date: {names}. Run `make protos`.")


if __name__ == "__main__":
    main()
