"""Generate the gRPC stubs from the .proto files beside this script, or check that they are current."""

import argparse
import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

PROTOS = Path(__file__).resolve().parent
SOURCE_ROOT = PROTOS.parent / "agents"
PACKAGES = {
    "npukube/kubelet/stubs": ("deviceplugin.proto", "podresources.proto"),
    "npukube/wire/stubs": ("publicfault.proto",),
}


def generate(root: Path) -> None:
    outputs = [f"--{kind}_out={root}" for kind in ("python", "pyi", "grpc_python")]
    for package, names in PACKAGES.items():
        files = [f"{package}/{name}" for name in names]
        # Mapping the directory onto the package's path makes the stubs import each other by their full names.
        if protoc.main(["protoc", f"-I{package}={PROTOS}", *outputs, *files]):
            sys.exit("protoc failed")


def stubs(root: Path) -> dict[Path, bytes]:
    paths = (path for package in PACKAGES for path in (root / package).glob("*_pb2*.py*"))
    return {path.relative_to(root): path.read_bytes() for path in paths}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if the stubs are stale")
    if not parser.parse_args().check:
        generate(SOURCE_ROOT)
        return
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch))
        if stubs(Path(scratch)) != stubs(SOURCE_ROOT):
            sys.exit("The gRPC stubs do not match proto/. Run `make stubs`.")


if __name__ == "__main__":
    main()
