"""`make manifests`: the plain manifests in deploy/, rendered from the chart."""

from tests.testbed.helm import render
from tests.testbed.tools import CHECKOUT

VALUES = {
    CHECKOUT / "deploy/npukube.yaml": {},
    CHECKOUT / "deploy/npukube-fake.yaml": {"fake": {"enabled": True}},
}


def manifest(values: dict) -> str:
    return (
        "# Rendered from deploy/helm/npukube by `make manifests`. Needs Kubernetes 1.30 or later.\n"
        + render(values, "--include-crds")
    )


if __name__ == "__main__":
    for path, values in VALUES.items():
        path.write_text(manifest(values))
