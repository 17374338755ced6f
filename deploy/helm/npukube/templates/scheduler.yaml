{{- /* Takes root, scheduling, credentials and configuration. Returns more fields for the table's entry. */}}
{{- define "npukube.schedulerPod" }}
{{- $values := .root.Values.scheduler }}
# Both programs read their files only at the start.
annotations:
  npukube.io/files: {{ print (toJson .credentials) .configuration | sha256sum | quote }}
# The new pod is ready only once it leads, so the old one must not wait for that.
strategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
readiness: {scheme: HTTPS, port: 11261, path: /serving}
args:
  - --credentials=/credentials
  - --kube-schedulers={{ join "," .scheduling.kubeSchedulers }}
  {{- with .scheduling.routeTo }}
  - --route-to={{ . }}
  {{- end }}
  {{- if .scheduling.image }}
  - --local-address=127.0.0.1:11262
  {{- end }}
  {{- if $values.volcano.enabled }}
  - --volcano-address=11263
  {{- end }}
mounts:
  - {name: credentials, mountPath: /credentials, readOnly: true}
volumes:
  - {name: credentials, secret: {secretName: npukube-scheduler}}
{{- with .scheduling.image }}
  - {name: configuration, configMap: {name: npukube-second-scheduler}}
sidecars:
  - name: kube-scheduler
    image: {{ quote . }}
    imagePullPolicy: IfNotPresent
    command: [kube-scheduler, --config=/configuration/scheduler.yaml, --secure-port=0]
    securityContext: {{ include "npukube.unprivileged" . | fromYaml | toJson }}
    terminationMessagePolicy: FallbackToLogsOnError
    resources: {{ $values.secondScheduler.resources | default dict | toJson }}
    volumeMounts:
      - {name: configuration, mountPath: /configuration, readOnly: true}
{{- end }}
{{- end }}

{{- /* Takes name, path, resource, policy, authority and conditions. */}}
{{- define "npukube.webhook" -}}
- name: {{ .name }}.npukube.io
  clientConfig:
    service: {namespace: mindx-dl, name: npukube-extender, port: 11261, path: /webhook/{{ .path | default .name }}}
    caBundle: {{ .authority }}
  rules:
    - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [{{ .resource }}]}
  matchConditions:
    {{- range $name, $expression := .conditions }}
    - name: {{ $name }}
      expression: {{ quote $expression }}
    {{- end }}
  failurePolicy: {{ .policy | default "Fail" }}
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1]
{{- end }}

{{- with $scheduling := include "npukube.scheduling" . | fromYaml }}
{{- $volcano := $.Values.scheduler.volcano }}
{{- $credentials := include "npukube.credentials" $ | fromYaml }}
{{- $resources := $.Files.Get "files/resources.txt" | trim | splitList "\n" }}
{{- $configuration := include "npukube.secondSchedulerConfiguration" (dict "profiles" .profiles "resources" $resources) }}
{{- $pod := include "npukube.schedulerPod" (dict "root" $ "scheduling" . "credentials" $credentials "configuration" $configuration) | fromYaml }}
{{- $daemon := merge $pod (include "npukube.clusterDaemons" $ | fromYaml).scheduler }}
{{- include "npukube.clusterDaemon" (dict "root" $ "component" "scheduler" "daemon" $daemon) }}
---
apiVersion: v1
kind: Secret
metadata: {name: npukube-scheduler, namespace: mindx-dl}
data: {{ toJson $credentials }}
---
apiVersion: v1
kind: Service
metadata: {name: npukube-extender, namespace: mindx-dl}
spec:
  selector:
    {{- include "npukube.selector" "scheduler" | nindent 4 }}
  ports:
    - {name: https, port: 11261}
    {{- if $volcano.enabled }}
    - {name: volcano, port: 11263}
    {{- end }}
{{- if .image }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: npukube-second-scheduler, namespace: mindx-dl}
data:
  scheduler.yaml: |
    {{- $configuration | nindent 4 }}
{{- end }}
{{- if $volcano.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: npukube-scheduler, namespace: mindx-dl}
spec:
  podSelector:
    matchLabels:
      {{- include "npukube.selector" "scheduler" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # No selector can name the API server.
    - ports: [{port: {{ $daemon.port }}}, {port: 11261}]
    - ports: [{port: 11263}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $volcano.namespace }}}
          podSelector:
            matchLabels: {{ $volcano.podLabels | default dict | toJson }}
{{- end }}

{{- $authority := dict "authority" (get $credentials "ca.crt") }}
{{- $ofPods := dict
  "npus" "(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?limits.orValue({}).exists(name, name.startsWith('huawei.com/Ascend')))"
  "ours-to-place" (printf "object.spec.?nodeName.orValue('') == '' && object.spec.schedulerName in %s" (toJson .served)) }}
{{- $ofBindings := dict "npus" "has(object.metadata.annotations) && 'npukube.io/needs-chips' in object.metadata.annotations" }}
{{- $binding := merge (dict "resource" "pods/binding" "conditions" $ofBindings) $authority }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: npukube}
webhooks:
  {{- include "npukube.webhook" (merge (dict "name" "pod" "resource" "pods" "conditions" $ofPods) $authority) | nindent 2 }}
  {{- /* A failure's message would quote the token. "verify" stops the Binding in its place. */}}
  {{- include "npukube.webhook" (merge (dict "name" "commit" "path" (print "commit/" (b64dec $credentials.token)) "policy" "Ignore") $binding) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: npukube}
webhooks:
  {{- include "npukube.webhook" (merge (dict "name" "verify") $binding) | nindent 2 }}
{{- end }}
