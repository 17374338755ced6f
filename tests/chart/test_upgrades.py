"""Which cluster daemons an install or an upgrade starts. Only the API server runs."""

import shutil

import pytest
import yaml

from tests.testbed import helm
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import assert_becomes

DEPLOYMENTS = "/apis/apps/v1/namespaces/mindx-dl/deployments"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CRD = "ascendjobs.mindxdl.gitee.com"
OURS = {"npukube-clusterd", "npukube-operator"}
VENDORS = {"clusterd", "ascend-operator-manager"}
BOTH_ON = {"clusterd": {"enabled": True}, "operator": {"enabled": True}}


@pytest.fixture(scope="module")
def empty_cluster(testbed):
    with Cluster(nodes=0) as cluster:
        cluster.api.create("/api/v1/namespaces", {"metadata": {"name": "mindx-dl"}})
        yield cluster


@pytest.fixture
def api(empty_cluster):
    yield empty_cluster.api
    helm.helm("uninstall", helm.RELEASE, kubeconfig=empty_cluster.kubeconfig)
    for path in (DEPLOYMENTS, CRDS):
        empty_cluster.api.delete(path)
    assert_becomes(lambda: empty_cluster.api.items(CRDS), [])


@pytest.fixture
def deploy(empty_cluster):
    return lambda values, *options, **chart: helm.deploy(
        empty_cluster.kubeconfig, values, *options, wait=False, **chart
    )


@pytest.fixture
def node_daemons_only(tmp_path):
    """Installs what chart 0.1.0 did, and like it has no CRD and no values for the cluster daemons."""
    chart = shutil.copytree(helm.CHART, tmp_path / "chart", ignore=shutil.ignore_patterns("crds"))
    values = yaml.safe_load((chart / "values.yaml").read_text())
    (chart / "values.yaml").write_text(yaml.safe_dump({k: v for k, v in values.items() if k not in BOTH_ON}))
    return chart


def running(api) -> set[str]:
    return {each["metadata"]["name"] for each in api.items(DEPLOYMENTS)}


def add_stand_ins(api, names) -> None:
    for name in names:
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        api.create(DEPLOYMENTS, {"metadata": {"name": name}, "spec": spec})


def test_an_upgrade_starts_them_only_when_asked_and_the_vendors_have_gone(api, deploy, node_daemons_only):
    deploy({}, chart=node_daemons_only)
    deploy({}, "--reuse-values")
    with pytest.raises(helm.HelmError, match="--reset-then-reuse-values"):
        deploy(BOTH_ON, "--reuse-values")
    assert "operator.enabled=true" in deploy({})
    assert running(api) == set()

    add_stand_ins(api, VENDORS)
    with pytest.raises(helm.HelmError, match="mindx-dl/clusterd does the same work"):
        deploy(BOTH_ON)
    assert running(api) == VENDORS

    api.delete(DEPLOYMENTS)
    deploy(BOTH_ON)
    assert "is off" not in deploy({})
    assert running(api) == OURS


def test_an_install_leaves_the_vendors_operator_and_its_crd_alone(api, deploy):
    add_stand_ins(api, ["ascend-operator-manager"])
    theirs = yaml.safe_load((helm.CHART / "crds/ascendjobs.yaml").read_text())
    theirs["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"type": "object"}}
    theirs = api.create(CRDS, theirs)
    with pytest.raises(helm.HelmError, match="failed to install CRD"):
        deploy({})
    assert "operator is off" in deploy({}, "--skip-crds")
    assert running(api) == {"ascend-operator-manager", "npukube-clusterd"}
    assert api.get(f"{CRDS}/{CRD}")["spec"] == theirs["spec"]
