"""The fields that only the doctor reads of the API's objects."""

from msgspec import Raw, field

from npukube.admin.objects import FullPod
from npukube.kube.fields import Fields
from npukube.kube.objects import Metadata, Named, Object, Volume


class _Writer(Fields, frozen=True):
    fields: Raw = field(default_factory=Raw, name="fieldsV1")


class _PodMetadata(Metadata, frozen=True):
    managed_fields: tuple[_Writer, ...] = ()


class Pod(FullPod, frozen=True):
    metadata: _PodMetadata

    @property
    def was_bound_by_a_scheduler(self) -> bool:
        """A Binding leaves the field without a manager, unlike a pod that was made with its node."""
        is_preset = any(b'"f:nodeName"' in bytes(each.fields) for each in self.metadata.managed_fields)
        return bool(self.spec.node_name) and not is_preset


class _Program(Fields, frozen=True):
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _TemplateSpec(Fields, frozen=True):
    service_account_name: str = "default"
    containers: tuple[_Program, ...] = ()
    volumes: tuple[Volume, ...] = ()


class _Template(Fields, frozen=True):
    spec: _TemplateSpec = _TemplateSpec()


class _WorkloadSpec(Fields, frozen=True):
    replicas: int = 1  # A DaemonSet has none.
    template: _Template = _Template()


class _WorkloadStatus(Fields, frozen=True):
    ready_replicas: int = 0


class Workload(Object, frozen=True):
    """A Deployment or a DaemonSet."""

    spec: _WorkloadSpec = _WorkloadSpec()
    status: _WorkloadStatus = _WorkloadStatus()

    @property
    def arguments(self) -> list[str]:
        containers = self.spec.template.spec.containers
        ours = [each for each in containers if "npukube" in each.command] or containers
        return [word for each in ours for word in (*each.command, *each.args)]


class _Service(Named, frozen=True):
    namespace: str = ""


class _Destination(Fields, frozen=True):
    """Without the URL and the path, one of which holds the scheduler's token."""

    service: _Service | None = None


class Webhook(Named, frozen=True):
    client_config: _Destination = _Destination()


class WebhookConfiguration(Object, frozen=True):
    webhooks: tuple[Webhook, ...] = ()


class _Readiness(Fields, frozen=True):
    ready: bool = True


class _Endpoint(Fields, frozen=True):
    conditions: _Readiness = _Readiness()


class EndpointSlice(Object, frozen=True):
    endpoints: tuple[_Endpoint, ...] | None = None
