{{/*
The daemons that run once in a cluster. Each is `npukube <key>` in Deployment mindx-dl/npukube-<key>, with the
values below <key>. An entry here gives it that, an account, its roles, its Lease and its monitoring.

  port        of probes and metrics
  replaces    the vendor's Deployment in mindx-dl, which must not run beside it
  everywhere  verbs by resource, in the whole cluster
  within      the same, by namespace
  args, service, hostDirectory, clusterRoles  optional
*/}}
{{- define "npukube.clusterDaemonTable" }}
{{- $scheduling := include "npukube.scheduling" . | fromYaml }}
clusterd:
  port: 11253
  replaces: clusterd
  service: {name: clusterd-grpc-svc, portName: grpc, port: 8899}
  everywhere:
    nodes: list, watch
  within:
    default: {events: create}
    kube-system:
      configmaps: get, list, watch
    mindx-dl:
      configmaps: get, list, watch, create, update, delete
      leases: get, list, watch
operator:
  port: 11252
  replaces: ascend-operator-manager
  {{- with dig "operator" "sharedDirectory" "" .Values.AsMap }}
  hostDirectory: {{ quote . }}
  {{- end }}
  args:
    {{- if dig "operator" "sharedDirectory" "" .Values.AsMap }}
    - --shared-directory=/host-directory
    {{- end }}
    {{- with $scheduling.kubeSchedulers }}
    - --scheduler-name={{ first . }}
    {{- end }}
  everywhere:
    ascendjobs: get, list, watch, patch, delete
    ascendjobs/status: update
    # For owner references that block deletion, where OwnerReferencesPermissionEnforcement is on.
    ascendjobs/finalizers: update
    jobs: list, watch
    deployments: list, watch
    statefulsets: list, watch
    podgroups: get, list, watch, create, patch, delete
    queues: list, watch
    pods: get, list, watch, create, patch, delete
    services: get, list, watch, create, delete
    configmaps: get, list, watch, create, update
    nodes: get
    events: create
scheduler:
  port: 11260
  everywhere:
    nodes: list, watch
    pods: get, list, watch, patch, delete
    pods/status: patch
    pods/binding: create
    ascendjobs: list, watch
    jobs: list, watch
    deployments: list, watch
    statefulsets: list, watch
    events: create
  within:
    kube-system: {configmaps: "list, watch"}
    mindx-dl: {configmaps: "list, watch"}
  {{- if $scheduling.image }}
  clusterRoles: ["system:kube-scheduler", "system:volume-scheduler"]
  {{- end }}
{{- end }}

{{/* Those that are on. `helm upgrade --reuse-values` from a chart without one leaves it without values. */}}
{{- define "npukube.clusterDaemons" }}
{{- range $component, $daemon := include "npukube.clusterDaemonTable" . | fromYaml }}
  {{- $values := get $.Values $component | default dict }}
  {{- $wish := dig "enabled" false $values | toString }}
  {{- $theirs := dict }}
  {{- if and $daemon.replaces (ne $wish "false") }}
    {{- $theirs = lookup "apps/v1" "Deployment" "mindx-dl" $daemon.replaces }}
  {{- end }}
  {{- $isOn := eq $wish "true" }}
  {{- if eq $component "scheduler" }}
    {{- $isOn = include "npukube.scheduling" $ | fromYaml }}
  {{- else if and (eq $wish "auto") $.Release.IsUpgrade }}
    {{- /* Whatever its name, something else may have done this work so far. */}}
    {{- $isOn = lookup "apps/v1" "Deployment" "mindx-dl" (print "npukube-" $component) }}
  {{- else if eq $wish "auto" }}
    {{- $isOn = not $theirs }}
  {{- end }}
  {{- if $isOn }}
    {{- if dig "spec" "replicas" 0 $theirs }}
      {{- fail (printf "Deployment mindx-dl/%s does the same work as npukube's %s: delete it, or set %s.enabled=false" $daemon.replaces $component $component) }}
    {{- end }}
    {{- include "npukube.needDefaults" (list $component $values) }}
{{ $component }}: {{ merge (dict "namespace" "mindx-dl") $daemon | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a component and its values. */}}
{{- define "npukube.needDefaults" }}
{{- if not (hasKey (index . 1) "priorityClassName") }}
  {{- fail (printf "%s lacks its default values. In place of --reuse-values, which drops a newer chart's defaults, use --reset-then-reuse-values" (index . 0)) }}
{{- end }}
{{- end }}

{{- define "npukube.unprivileged" }}
runAsUser: 65532
runAsGroup: 65532
runAsNonRoot: true
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}
