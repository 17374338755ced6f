{{- define "npukube.apiGroups" }}
leases: coordination.k8s.io
daemonsets: apps
deployments: apps
statefulsets: apps
ascendjobs: mindxdl.gitee.com
jobs: batch.volcano.sh
podgroups: scheduling.volcano.sh
queues: scheduling.volcano.sh
{{- end }}

{{- /* Takes account, name, rules and, for a Role and not a ClusterRole, namespace. "kind=name" is one object. */}}
{{- define "npukube.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := pick . "name" "namespace" | toJson }}
{{- $groups := include "npukube.apiGroups" . | fromYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ $metadata }}
rules:
  {{- range $target, $verbs := .rules }}
  {{- $resource := splitList "=" $target | first }}
  - apiGroups: [{{ splitList "/" $resource | first | get $groups | quote }}]
    resources: [{{ $resource }}]
    verbs: [{{ $verbs }}]
    {{- with splitList "=" $target | rest }}
    resourceNames: [{{ first . }}]
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {{ toJson .account }}
{{- end }}

{{- $read := "get, list, watch" }}
{{- range $component, $daemon := include "npukube.daemons" . | fromYaml }}
{{- $name := printf "npukube-%s" $component }}
{{- $account := dict "kind" "ServiceAccount" "name" $name "namespace" $daemon.namespace }}
{{- $grant := dict "account" $account "name" $name }}
{{- $everywhere := dict "nodes" $read "nodes/status" "patch" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ omit $account "kind" | toJson }}

{{- if eq $component "device-plugin" }}
  {{- $_ := merge $everywhere (dict "pods" "get, list, watch, patch" "events" "create") }}
  {{- $reports := dict "configmaps" "get, list, watch, create, update" }}
  {{- include "npukube.grant" (merge (dict "namespace" "kube-system" "rules" $reports) $grant) }}
  {{- range $.Values.devicePlugin.jobNamespaces }}
    {{- include "npukube.grant" (dict "account" $account "name" "npukube-rank-tables" "namespace" . "rules" (dict "configmaps" $read)) }}
  {{- else }}
    {{- $_ := set $everywhere "configmaps" $read }}
  {{- end }}
{{- else if eq $component "noded" }}
  {{- $reports := dict "configmaps" "get, list, watch, create, update, delete" "leases" "create, patch" "daemonsets=noded" "get" }}
  {{- include "npukube.grant" (merge (dict "namespace" "mindx-dl" "rules" $reports) $grant) }}
  {{- include "npukube.grant" (merge (dict "namespace" "default" "rules" (dict "events" "create")) $grant) }}
{{- else }}
  {{- $everywhere = $daemon.everywhere }}
  {{- /* RBAC cannot limit "create" to a name. */}}
  {{- $election := dict "leases" "create" (print "leases=" $name) "get, update" }}
  {{- include "npukube.grant" (dict "account" $account "name" (print $name "-election") "namespace" "mindx-dl" "rules" $election) }}
  {{- range $daemon.clusterRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}-as-{{ trimPrefix "system:" . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote . }}}
subjects:
  - {{ toJson $account }}
  {{- end }}
  {{- range $namespace, $rules := $daemon.within }}
    {{- include "npukube.grant" (merge (dict "namespace" $namespace "rules" $rules) $grant) }}
  {{- end }}
{{- end }}
{{- include "npukube.grant" (merge (dict "rules" $everywhere) $grant) }}
{{- end }}
