"""The chart as text."""

import itertools
import json
import re
import subprocess
import tomllib

import pytest
import yaml

from fakedev.profiles import PROFILES
from npukube.cli.deviceplugin import plugin_flags
from npukube.cli.noded import noded_flags
from npukube.cli.scheduler import scheduler_flags
from npukube.domain import families
from npukube.domain.chips import ChipSpec
from npukube.domain.templates import templates_for
from npukube.domain.vnpus import type_suffix
from tests.chart import snippets
from tests.chart.conftest import FAKE
from tests.chart.jobs import EXAMPLES
from tests.testbed import manifests
from tests.testbed.helm import CHART, SECOND_SCHEDULER, HelmError, helm, render
from tests.testbed.tools import CHECKOUT, TOOLS

pytestmark = pytest.mark.usefixtures("testbed")

MONITORING = {"monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True}}
ON_VOLCANO = {"scheduler": {"volcano": {"enabled": True}}}


def objects(values: dict, kind: str | None = None, **options) -> list[dict]:
    found = filter(None, yaml.safe_load_all(render(values, **options)))
    return [each for each in found if kind in (None, each["kind"])]


def pod_templates(values: dict) -> list[dict]:
    return [
        each["spec"]["template"] for each in objects(values) if each["kind"] in ("DaemonSet", "Deployment")
    ]


def pod_specs(values: dict) -> dict[str, dict]:
    return {each["spec"]["containers"][0]["name"]: each["spec"] for each in pod_templates(values)}


@pytest.mark.parametrize("values", [{}, FAKE | MONITORING | {"hook": {"install": True}}, ON_VOLCANO])
def test_helm_lint_passes(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, "--kube-version=1.34.0", values=values)


@pytest.mark.parametrize("path", manifests.VALUES, ids=lambda path: path.name)
def test_the_plain_manifests_are_current(path):
    assert path.read_text() == manifests.manifest(manifests.VALUES[path]), "run `make manifests`"


def test_the_chart_has_the_packages_version_and_the_fakes_profiles():
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["properties"]["fake"]["properties"]["profile"]["enum"] == list(PROFILES)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"devicePlugin": {"injection": "magic"}}, "injection"),
        ({"devicePlugin": {"schedulerChoses": True}}, "schedulerChoses"),
        ({"devicePlugin": {"extraMounts": ["relative"]}}, "extraMounts"),
        ({"devicePlugin": {"maxSurge": 0}}, "maxSurge"),
        ({"devicePlugin": {"vnpuLayouts": {"a": [{"chips": 0}]}}}, "templates"),
        ({"fake": {"profile": "h100"}}, "profile"),
        ({"kubeletRoot": "kubelet"}, "kubeletRoot"),
        ({"operator": {"enabled": "yes"}}, "enabled"),
        ({"operator": {"sharedDirectory": "relative"}}, "sharedDirectory"),
        ({"clusterd": {"sharedDirectory": "/tables"}}, "sharedDirectory"),
        ({"clusterd": {"replicas": 0}}, "replicas"),
        ({"scheduler": {"replicas": 2}}, "replicas"),
        ({"scheduler": {"kubeSchedulers": ["a,b"]}}, "kubeSchedulers"),
        ({"scheduler": {"enabled": True}}, "secondScheduler.image"),
        (
            {"scheduler": {"enabled": True, "secondScheduler": {"enabled": False}}},
            "kubeSchedulers or volcano",
        ),
        ({"scheduler": SECOND_SCHEDULER | ON_VOLCANO["scheduler"]}, "without Volcano"),
        ({"scheduler": SECOND_SCHEDULER | {"kubeSchedulers": ["npukube"]}}, "the same name"),
        ({"hook": {"install": True}, "devicePlugin": {"enabled": False}}, "hook.install needs"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    with pytest.raises(HelmError, match=named):
        render(values)


@pytest.mark.parametrize(
    ("switch", "name"),
    [("devicePlugin", "device-plugin"), *((name, name) for name in ("noded", "clusterd", "operator"))],
)
def test_a_component_that_is_off_leaves_nothing(switch, name):
    assert f"npukube-{name}" in render(MONITORING)
    assert f"npukube-{name}" not in render(MONITORING | {switch: {"enabled": False}})


def test_policies_are_rendered_only_from_kubernetes_1_30():
    assert objects({}, "ValidatingAdmissionPolicy", kubernetes="1.29.9") == []
    assert len(objects({}, "ValidatingAdmissionPolicy", kubernetes="1.30.0-eks.1")) == 2


def test_the_daemons_take_the_values_as_flags():
    plugin = {"schedulerChooses": True, "injection": "cdi", "extraMounts": ["/a b", "/c"]}
    specs = pod_specs({"kubeletRoot": "/data/kubelet/", "logLevel": "debug", "devicePlugin": plugin})
    container = specs["device-plugin"]["containers"][0]
    options = plugin_flags().parse_args(container["args"])
    assert (options.scheduler_chooses, options.injection, options.mount) == (True, "cdi", ["/a b", "/c"])
    assert str(options.pod_resources_socket) == "/data/kubelet/pod-resources/kubelet.sock"
    hosts = {
        volume["name"]: volume.get("hostPath", {}).get("path") for volume in specs["device-plugin"]["volumes"]
    }
    mounts = {mount["mountPath"]: hosts[mount["name"]] for mount in container["volumeMounts"]}
    for path in map(str, (options.plugin_dir, options.pod_resources_socket.parent, options.cdi_dir)):
        assert mounts[path] == path
    assert (
        noded_flags().parse_args(specs["noded"]["containers"][0]["args"]).log_level == options.log_level == 10
    )


def test_the_cluster_daemons_are_not_root_and_touch_no_host_unless_there_is_a_shared_directory():
    specs = pod_specs({})
    for name in ("clusterd", "operator"):
        assert specs[name]["containers"][0]["securityContext"]["runAsNonRoot"]
        assert "volumes" not in specs[name]
        # A pod that tolerates everything would stay on a dead node.
        assert all("key" in toleration for toleration in specs[name]["tolerations"])


def test_the_examples_name_the_charts_default_image():
    image = pod_specs({})["operator"]["containers"][0]["image"]
    for directory in (EXAMPLES, EXAMPLES / "volcano"):
        text = subprocess.check_output([TOOLS / "bin/kubectl", "kustomize", directory], text=True)
        assert set(re.findall(r"image: (\S+)", text)) == {image}


def test_job_namespaces_replace_reading_every_config_map():
    def readers(values):
        roles = objects(values | {name: {"enabled": False} for name in ("noded", "clusterd", "operator")})
        return {
            role["metadata"].get("namespace", "everywhere")
            for role in roles
            if any(rule["resources"] == ["configmaps"] for rule in role.get("rules", ()))
        }

    assert readers({}) == {"everywhere", "kube-system"}
    assert readers({"devicePlugin": {"jobNamespaces": ["a", "b"]}}) == {"a", "b", "kube-system"}


def test_monitoring_carries_the_rules_and_the_dashboard_and_selects_the_daemons():
    (rule,) = objects(MONITORING, "PrometheusRule")
    assert rule["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    (dashboard,) = objects(MONITORING, "ConfigMap")
    assert json.loads(dashboard["data"]["npukube.json"])["panels"]
    pods = [each["metadata"]["labels"] for each in pod_templates(MONITORING)]
    services = [each for each in objects(MONITORING, "Service") if each["spec"].get("clusterIP") == "None"]
    assert sorted((each["spec"]["selector"] for each in services), key=str) == sorted(pods, key=str)
    monitors = objects(MONITORING, "ServiceMonitor")
    assert [each["spec"]["selector"]["matchLabels"] for each in monitors] == [
        each["metadata"]["labels"] for each in services
    ]


def test_every_schedulers_configuration_names_every_resource():
    kinds = [each for each in vars(families).values() if isinstance(each, families.Family)]
    wanted = {f"huawei.com/{family.device_type}" for family in kinds}
    for family, cores, gigabytes in itertools.product(kinds, range(1, 65), range(16, 257, 16)):
        spec = ChipSpec(family, "", 0, ai_cores=cores, memory_mb=gigabytes * 1024)
        wanted |= {f"huawei.com/{family.device_type}-{type_suffix(name)}" for name in templates_for(spec)}

    (second,) = objects({"scheduler": SECOND_SCHEDULER}, "ConfigMap")
    for configuration in (yaml.safe_load(second["data"]["scheduler.yaml"]), snippets.for_kube_scheduler()):
        assert {each["name"] for each in configuration["extenders"][0]["managedResources"]} == wanted
    extender = snippets.for_volcano()["tiers"][-1]["plugins"][-1]
    assert set(extender["arguments"]["extender.managedResources"]) == wanted


@pytest.mark.parametrize(
    ("scheduler", "profiles", "route", "served"),
    [
        (SECOND_SCHEDULER, ["npukube", "volcano"], "npukube", ["npukube", "volcano", "default-scheduler"]),
        ({"secondScheduler": {"image": "a", "takeDefault": False}}, ["npukube"], "", ["npukube"]),
        ({"kubeSchedulers": ["default-scheduler"]}, ["default-scheduler"], "", ["default-scheduler"]),
        (ON_VOLCANO["scheduler"], [], "", ["volcano"]),
    ],
)
def test_the_daemons_and_the_webhook_agree_on_which_schedulers_call_us(scheduler, profiles, route, served):
    values = {"scheduler": scheduler}
    flags = {name: spec["containers"][0]["args"] for name, spec in pod_specs(values).items()}
    ours = scheduler_flags().parse_args(flags["scheduler"])
    assert (ours.kube_schedulers, ours.route_to) == (set(profiles), route)
    assert [each for each in flags["operator"] if "scheduler" in each] == [
        f"--scheduler-name={name}" for name in profiles[:1]
    ]
    assert plugin_flags().parse_args(flags["device-plugin"]).scheduler_chooses
    (webhooks,) = objects(values, "MutatingWebhookConfiguration")
    condition = webhooks["webhooks"][0]["matchConditions"][-1]["expression"]
    assert json.loads(condition.rpartition(" in ")[2]) == served
    assert bool(ours.volcano_address) == bool(objects(values, "NetworkPolicy")) == (not profiles)
