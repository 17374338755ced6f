{{/* What the daemons have in common. `root` is the chart's context. */}}

{{- define "npukube.selector" -}}
app.kubernetes.io/name: npukube
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The enabled daemons. */}}
{{- define "npukube.daemons" -}}
{{- include "npukube.nodeDaemons" . }}
{{ include "npukube.clusterDaemons" . }}
{{- end }}

{{/* NodeD is mindx-dl/noded, since that DaemonSet owns the node-info ConfigMaps. */}}
{{- define "npukube.nodeDaemons" -}}
{{- if .Values.devicePlugin.enabled }}
device-plugin: {namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- if .Values.noded.enabled }}
noded: {namespace: mindx-dl}
{{- end }}
{{- end }}

{{/* Takes root, component, annotations and, in place of the top-level values, placement. Ends inside the pod's spec. */}}
{{- define "npukube.pod" -}}
metadata:
  labels:
    {{- include "npukube.selector" .component | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) (.root.Values.podAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: npukube-{{ .component }}
  enableServiceLinks: false
  {{- with .placement | default .root.Values }}
  priorityClassName: {{ .priorityClassName | quote }}
  nodeSelector: {{ merge (dict) (.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toJson }}
  {{- with .affinity }}
  affinity: {{ toJson . }}
  {{- end }}
  {{- with .tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with .root.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
{{- end }}

{{/* Takes root, resources and security. Only a privileged container may open devices that it was not granted. */}}
{{- define "npukube.container" -}}
{{- with .root -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
securityContext: {{ with .security }}{{ toJson . }}{{ else }}{privileged: true, readOnlyRootFilesystem: true, runAsUser: 0}{{ end }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ .resources | default dict | toJson }}
{{- end }}

{{- define "npukube.env" -}}
- name: NODE_NAME
  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- if .Values.fake.enabled }}
- {name: NPUKUBE_FAKE, value: /run/npukube-fake}
{{- end }}
{{- end }}

{{/* Takes port and readiness: a path, or a whole httpGet. */}}
{{- define "npukube.probes" -}}
ports:
  - {name: http, containerPort: {{ .port }}}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 15
  timeoutSeconds: 5
readinessProbe:
  {{- if kindIs "string" .readiness }}
  httpGet: {path: {{ quote .readiness }}, port: http}
  periodSeconds: 5
  {{- else }}
  httpGet: {{ toJson .readiness }}
  periodSeconds: 2
  {{- end }}
  timeoutSeconds: 5
{{- end }}

{{/* The whole host and not the driver's paths: those may come later, and mounting them would create them. */}}
{{- define "npukube.hostMounts" -}}
- {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
{{- if .Values.fake.enabled }}
- {name: dev, mountPath: /host/dev}
- {name: fake, mountPath: /run/npukube-fake}
{{- end }}
{{- end }}

{{- define "npukube.hostVolumes" -}}
- {name: host, hostPath: {path: /, type: Directory}}
- {name: dev, hostPath: {path: /dev, type: Directory}}
{{- if .Values.fake.enabled }}
- {name: fake, hostPath: {path: /run/npukube-fake, type: DirectoryOrCreate}}
{{- end }}
{{- end }}

{{/* Takes root and resources. */}}
{{- define "npukube.fakeInit" -}}
- name: fake-npus
  {{- include "npukube.container" . | nindent 2 }}
  command: [fakedev, provision, /run/npukube-fake, --root=/host, --host-ip=$(HOST_IP), --profile={{ .root.Values.fake.profile }}]
  env:
    - name: HOST_IP
      valueFrom: {fieldRef: {fieldPath: status.hostIP}}
  volumeMounts:
    {{- include "npukube.hostMounts" .root | nindent 4 }}
{{- end }}
