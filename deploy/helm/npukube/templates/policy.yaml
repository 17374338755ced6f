{{- /* RBAC cannot say "only its own node". These policies do, by the node's name in the pod's token. */}}

{{- /* CEL: the map at the path ($0) is as it was, except for the keys k for which $1 holds. */}}
{{- define "npukube.unchangedExcept" -}}
{{- $new := printf "dyn(object)%s.orValue({})" (index . 0) }}
{{- $old := printf "dyn(oldObject)%s.orValue({})" (index . 0) -}}
[{{ $new }}, {{ $old }}].all(entries, dyn(entries).all(k, {{ index . 1 }} || dyn({{ $new }})[?k] == dyn({{ $old }})[?k]))
{{- end }}

{{- /* What each daemon may write. The lists are CEL. */}}
{{- define "npukube.writes" }}
device-plugin:
  configMap: mindx-dl-deviceinfo-
  condition: NPUFault
  nodeLabels: >-
    ['accelerator', 'accelerator-type', 'host-arch', 'servertype', 'infer-card-type', 'node.kubernetes.io/npu.chip.name',
    'mind-cluster/npu-chip-memory', 'huawei.com/driver.version', 'huawei.com/topotree.superpodid',
    'npukube.io/vnpu-layout-state']
  nodeAnnotations: "['baseDeviceInfos', 'superPodID', 'serverIndex', 'serverType', 'npukube.io/vnpu-layout-status']"
  podAnnotations: "['huawei.com/kltDev', 'npukube.io/vnpus', 'predicate-time', 'ascend.kubectl.kubernetes.io/ascend-910-configuration']"
noded:
  configMap: mindx-dl-nodeinfo-
  condition: NodeFault
  nodeLabels: "[]"
  nodeAnnotations: "['product-serial-number']"
  lease: npukube-noded-
{{- end }}

{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- range $component, $daemon := include "npukube.nodeDaemons" . | fromYaml }}
{{- $may := get (include "npukube.writes" $ | fromYaml) $component }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: npukube-{{ $component }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", coordination.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodes, nodes/status, pods, configmaps, events, leases]
  matchConditions:
    - name: this-daemon
      expression: request.userInfo.username == 'system:serviceaccount:{{ $daemon.namespace }}:npukube-{{ $component }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - name: resource
      expression: request.resource.resource
    - name: target
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
  validations:
    - message: the token is not bound to a pod on a node
      expression: variables.node != ''
    - messageExpression: "'this object does not belong to node ' + variables.node"
      expression: >-
        variables.resource == 'nodes' ? variables.target.metadata.name == variables.node :
        variables.resource == 'configmaps' ? variables.target.metadata.name == '{{ $may.configMap }}' + variables.node :
        {{- if $may.lease }}
        variables.resource == 'leases' ? variables.target.metadata.name == '{{ $may.lease }}' + variables.node :
        {{- end }}
        {{- if $may.podAnnotations }}
        variables.resource == 'pods' ? variables.target.spec.?nodeName.orValue('') == variables.node :
        {{- end }}
        variables.resource == 'events' && variables.target.?source.?host.orValue('') == variables.node && (
        {{- if $may.podAnnotations }}
        variables.target.involvedObject.kind == 'Pod' ||
        {{- end }}
        variables.target.involvedObject.kind == 'Node' && variables.target.involvedObject.name == variables.node)
    - message: only labels and annotations may change, and a Node's status
      expression: >-
        !(variables.resource in ['nodes', 'pods']) || dyn(object).spec == dyn(oldObject).spec &&
        {{ include "npukube.unchangedExcept" (list ".?metadata" "k in ['labels', 'annotations', 'managedFields']") }}
    - message: only this daemon's own labels and annotations of the Node may change
      expression: >-
        variables.resource != 'nodes' ||
        {{ include "npukube.unchangedExcept" (list ".metadata.?labels" (print "k in " $may.nodeLabels)) }} &&
        {{ include "npukube.unchangedExcept" (list ".metadata.?annotations" (print "k in " $may.nodeAnnotations)) }}
    - message: only the condition {{ $may.condition }} of the Node's status may change
      expression: >-
        variables.resource != 'nodes' ||
        {{ include "npukube.unchangedExcept" (list ".?status" "k == 'conditions'") }} &&
        [object, oldObject].all(node, dyn(node).status.?conditions.orValue([]).all(c, c.type == '{{ $may.condition }}' ||
        [object, oldObject].all(other, c in dyn(other).status.?conditions.orValue([]))))
    {{- with $may.podAnnotations }}
    - message: only the annotations about a pod's chips may change
      expression: >-
        variables.resource != 'pods' ||
        {{ include "npukube.unchangedExcept" (list ".metadata.?labels" "false") }} &&
        {{ include "npukube.unchangedExcept" (list ".metadata.?annotations" (print "k.startsWith('huawei.com/Ascend') || k in " .)) }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: npukube-{{ $component }}
spec:
  policyName: npukube-{{ $component }}
  validationActions: [Deny]
{{- end }}
{{- end }}
