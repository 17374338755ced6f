"""Node affinity, taints and tolerations, with the meaning that Kubernetes gives them."""

from collections.abc import Mapping

from msgspec import field

from npukube.kube.fields import Fields

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Requirement(Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds_for(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In" | "NotIn":
                return (value in self.values) == (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
        try:
            difference = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0


class NodeTerm(Fields, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """An empty term matches no node."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(each.holds_for(labels) for each in self.match_expressions)
            and all(each.holds_for({"metadata.name": name}) for each in self.match_fields)
        )


class _NodeSelector(Fields, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class _Preference(Fields, frozen=True):
    weight: int = 0
    preference: NodeTerm = NodeTerm()


class NodeAffinity(Fields, frozen=True):
    required: _NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[_Preference, ...] = field(default=(), name=_PREFERRED)

    def allows(self, name: str, labels: Mapping[str, str]) -> bool:
        return not self.required or any(
            term.matches(name, labels) for term in self.required.node_selector_terms
        )

    def liking(self, name: str, labels: Mapping[str, str]) -> int:
        return sum(each.weight for each in self.preferred if each.preference.matches(name, labels))


class _LabelSelector(Fields, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class _PodTerm(Fields, frozen=True):
    topology_key: str = ""
    label_selector: _LabelSelector | None = None


class _AntiAffinity(Fields, frozen=True):
    required: tuple[_PodTerm, ...] = field(default=(), name=_REQUIRED)


class Affinity(Fields, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_anti_affinity: _AntiAffinity = _AntiAffinity()

    def shuns(self, labels: Mapping[str, str]) -> bool:
        """Whether it will not share a node with a pod that has these labels."""
        return any(
            selector.match_labels.items() <= labels.items()
            and all(each.holds_for(labels) for each in selector.match_expressions)
            for term in self.pod_anti_affinity.required
            if term.topology_key == "kubernetes.io/hostname" and (selector := term.label_selector)
        )


class Taint(Fields, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Taint, frozen=True):
    operator: str = "Equal"

    def tolerates(self, taint: Taint) -> bool:
        has_value = self.operator == "Exists" or self.value == taint.value
        return self.effect in ("", taint.effect) and self.key in ("", taint.key) and has_value
