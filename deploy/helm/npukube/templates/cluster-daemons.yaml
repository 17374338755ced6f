{{- range $component, $daemon := include "npukube.clusterDaemons" . | fromYaml }}
{{- $values := get $.Values $component }}
{{- $security := dict "runAsUser" 65532 "runAsGroup" 65532 "runAsNonRoot" true "readOnlyRootFilesystem" true
  "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if $daemon.hostDirectory }}
  {{- /* Directories that the kubelet makes are root's, and those that the vendor's operator left are its user's. */}}
  {{- $_ := set $security.capabilities "add" (list "DAC_OVERRIDE") }}
  {{- $security = mergeOverwrite $security (dict "runAsUser" 0 "runAsGroup" 0 "runAsNonRoot" false) }}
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
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "npukube.selector" $component | nindent 6 }}
  template:
    {{- include "npukube.pod" (dict "root" $ "component" $component "placement" $values) | nindent 4 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "npukube.selector" $component | nindent 14 }}
      containers:
        - name: {{ $component }}
          {{- include "npukube.container" (dict "root" $ "resources" $values.resources "security" $security) | nindent 10 }}
          command: [npukube, {{ $component }}]
          args:
            - --log-level={{ $.Values.logLevel }}
            - --healthz-address={{ $daemon.port }}
            {{- range concat ($daemon.args | default list) ($values.extraArgs | default list) }}
            - {{ quote . }}
            {{- end }}
          env:
            # Its name in the Lease.
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          {{- include "npukube.probes" (dict "port" $daemon.port "readiness" "/readyz") | nindent 10 }}
          {{- with $daemon.hostDirectory }}
          volumeMounts:
            - {name: host-directory, mountPath: /host-directory}
      volumes:
        - {name: host-directory, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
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
