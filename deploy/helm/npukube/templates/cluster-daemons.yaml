{{- /* Takes root, component and daemon: an entry of the table, which may also have annotations, strategy, readiness,
  mounts, sidecars and volumes. */}}
{{- define "npukube.clusterDaemon" }}
{{- $root := .root }}
{{- $component := .component }}
{{- $daemon := .daemon }}
{{- $values := get $root.Values $component }}
{{- $security := include "npukube.unprivileged" . | fromYaml }}
{{- if $daemon.hostDirectory }}
  {{- /* Directories that the kubelet makes are root's, and those that the vendor's operator left are its user's. */}}
  {{- $_ := set $security.capabilities "add" (list "DAC_OVERRIDE") }}
  {{- $security = mergeOverwrite $security (dict "runAsUser" 0 "runAsGroup" 0 "runAsNonRoot" false) }}
  {{- $_ = set $daemon "mounts" (list (dict "name" "host-directory" "mountPath" "/host-directory")) }}
  {{- $_ = set $daemon "volumes" (list (dict "name" "host-directory" "hostPath" (dict "path" $daemon.hostDirectory "type" "DirectoryOrCreate"))) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: npukube-{{ $component }}
  namespace: {{ $daemon.namespace }}
  labels:
    {{- include "npukube.selector" $component | nindent 4 }}
spec:
  replicas: {{ $values.replicas | default 1 }}
  {{- with $daemon.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "npukube.selector" $component | nindent 6 }}
  template:
    {{- include "npukube.pod" (dict "root" $root "component" $component "placement" $values "annotations" $daemon.annotations) | nindent 4 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "npukube.selector" $component | nindent 14 }}
      containers:
        - name: {{ $component }}
          {{- include "npukube.container" (dict "root" $root "resources" $values.resources "security" $security) | nindent 10 }}
          command: [npukube, {{ $component }}]
          args:
            - --log-level={{ $root.Values.logLevel }}
            - --healthz-address={{ $daemon.port }}
            {{- range concat ($daemon.args | default list) ($values.extraArgs | default list) }}
            - {{ quote . }}
            {{- end }}
          env:
            # Its name in the Lease.
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          {{- include "npukube.probes" (dict "port" $daemon.port "readiness" ($daemon.readiness | default "/readyz")) | nindent 10 }}
          {{- with $daemon.mounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
          {{- with $daemon.sidecars }}
        {{- toYaml . | nindent 8 }}
          {{- end }}
          {{- with $daemon.volumes }}
      volumes: {{ toJson . }}
          {{- end }}
{{- with $daemon.service }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .name }}, namespace: {{ $daemon.namespace }}}
spec:
  selector:
    {{- include "npukube.selector" $component | nindent 4 }}
  ports:
    - {name: {{ .portName }}, port: {{ .port }}}
{{- end }}
{{- end }}

{{- /* scheduler.yaml has that one, since its credentials can be drawn only once. */}}
{{- range $component, $daemon := omit (include "npukube.clusterDaemons" . | fromYaml) "scheduler" }}
{{- include "npukube.clusterDaemon" (dict "root" $ "component" $component "daemon" $daemon) }}
{{- end }}
