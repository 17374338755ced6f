"""Which cluster daemons an install or an upgrade starts. Only the API server runs."""

import shutil

import pytest
import yaml

from tests.operator.rig import install_crd, lax_crd
from tests.testbed import helm
from tests.testbed.cluster import Cluster
from tests.testbed.waiting import assert_becomes

DEPLOYMENTS = "/apis/apps/v1/namespaces/mindx-dl/deployments"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
SYSTEM_PODS = "/api/v1/namespaces/kube-system/pods"
SECRET = "/api/v1/namespaces/mindx-dl/secrets/npukube-scheduler"
CRD = "ascendjobs.mindxdl.gitee.com"
OURS = {"npukube-clusterd", "npukube-operator"}
VENDORS = {"clusterd", "ascend-operator-manager"}
BOTH_ON = {"clusterd": {"enabled": True}, "operator": {"enabled": True}}


@pytest.fixture(scope="module")
def empty_cluster(testbed):
    with Cluster(nodes=0) as cluster:
        cluster.api.create("/api/v1/namespaces", {"metadata": {"name": "mindx-dl"}})
        cluster.api.create(
            "/api/v1/namespaces/kube-system/serviceaccounts", {"metadata": {"name": "default"}}
        )
        yield cluster


@pytest.fixture
def api(empty_cluster):
    yield empty_cluster.api
    helm.helm("uninstall", helm.RELEASE, kubeconfig=empty_cluster.kubeconfig)
    for path in (DEPLOYMENTS, CRDS, SYSTEM_PODS):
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
    kept = {key: value for key, value in values.items() if key not in (*BOTH_ON, "scheduler")}
    (chart / "values.yaml").write_text(yaml.safe_dump(kept))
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


def show_a_kube_scheduler(api) -> None:
    metadata = {"name": "kube-scheduler-a", "labels": {"component": "kube-scheduler"}}
    api.create(SYSTEM_PODS, {"metadata": metadata, "spec": {"containers": [{"name": "c", "image": "own:1"}]}})


def schedulers_pod(api) -> dict:
    return api.get(f"{DEPLOYMENTS}/npukube-scheduler")["spec"]["template"]


def test_an_install_starts_the_scheduler_and_its_pod_changes_only_with_its_credentials(api, deploy):
    show_a_kube_scheduler(api)
    deploy({})
    pod, credentials = schedulers_pod(api), api.get(SECRET)["data"]
    assert pod["spec"]["containers"][1]["image"] == "own:1"
    api.delete(SYSTEM_PODS)
    deploy({})
    assert (schedulers_pod(api), api.get(SECRET)["data"]) == (pod, credentials)
    api.delete(SECRET)
    deploy({})
    assert schedulers_pod(api)["metadata"] != pod["metadata"]


def test_an_upgrade_starts_no_scheduler_until_asked_and_then_may_go_by_kube_proxy(api, deploy):
    deploy({})
    show_a_kube_scheduler(api)
    assert "does not schedule" in deploy({})
    assert running(api) == OURS

    api.delete(SYSTEM_PODS)
    labels, container = {"app": "proxy"}, {"name": "c", "image": "localhost/kube-proxy:v1.34.1"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    proxy = {
        "metadata": {"name": "kube-proxy"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }
    api.create("/apis/apps/v1/namespaces/kube-system/daemonsets", proxy)
    deploy({"scheduler": {"enabled": True}})
    assert schedulers_pod(api)["spec"]["containers"][1]["image"] == "localhost/kube-scheduler:v1.34.1"


def test_the_scheduler_stays_out_of_the_way_of_the_vendors_volcano(api, deploy):
    show_a_kube_scheduler(api)
    install_crd(api, lax_crd("scheduling.volcano.sh", "v1beta1", "PodGroup"))
    api.create("/api/v1/namespaces", {"metadata": {"name": "volcano-system"}})
    theirs = {"metadata": {"name": "conf"}, "data": {"volcano-scheduler.conf": "- name: volcano-npu_v7"}}
    api.create("/api/v1/namespaces/volcano-system/configmaps", theirs)
    deploy({})
    with pytest.raises(helm.HelmError, match="has the vendor's plugin"):
        deploy({"scheduler": {"volcano": {"enabled": True}}})
    assert running(api) == OURS
