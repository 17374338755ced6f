{{/*
How our scheduler is connected, or nothing if it is off.

  image           of the second kube-scheduler, if that runs
  profiles        its names
  routeTo         the profile that takes the default scheduler's NPU pods
  kubeSchedulers  every kube-scheduler profile that calls us
  served          every schedulerName whose NPU pods we place
*/}}
{{- define "npukube.scheduling" }}
{{- /* Many templates ask, and the answer takes a list of pods. */}}
{{- if not (hasKey . "scheduling") }}
  {{- $_ := set . "scheduling" (include "npukube.decideScheduling" .) }}
{{- end }}
{{- .scheduling }}
{{- end }}

{{- define "npukube.decideScheduling" }}
{{- $values := .Values.scheduler | default dict }}
{{- $wish := dig "enabled" (ternary "false" "auto" (empty $values)) $values | toString }}
{{- if ne $wish "false" }}
  {{- $second := $values.secondScheduler | default dict }}
  {{- $secondWish := dig "enabled" "auto" $second | toString }}
  {{- $needsSecond := or (eq $secondWish "true") $second.standInForVolcano }}
  {{- $own := $values.kubeSchedulers | default list }}
  {{- $extendsVolcano := dig "volcano" "enabled" false $values }}
  {{- $hasVolcano := .Capabilities.APIVersions.Has "scheduling.volcano.sh/v1beta1" }}
  {{- $isRecent := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
  {{- $running := lookup "apps/v1" "Deployment" "mindx-dl" "npukube-scheduler" }}
  {{- $isAsked := or (eq $wish "true") $needsSecond $own $extendsVolcano }}

  {{- $image := "" }}
  {{- if and (ne $secondWish "false") (or $needsSecond (not $own)) }}
    {{- $image = $second.image }}
    {{- if not $image }}
      {{- $image = include "npukube.kubeSchedulerImage" (dict "running" $running "mayGuess" (and $isAsked (or $needsSecond (not $extendsVolcano)))) }}
    {{- end }}
  {{- end }}

  {{- $isOn := $isAsked }}
  {{- if and (not $isAsked) .Release.IsUpgrade }}
    {{- $isOn = $running }}
  {{- else if not $isAsked }}
    {{- /* Any Volcano may be the vendor's, and a plugin that is not ours may ignore the chips that we choose. */}}
    {{- $isOn = and $image $isRecent (not $hasVolcano) .Values.devicePlugin.enabled (not .Values.devicePlugin.schedulerChooses) }}
  {{- end }}

  {{- if $isOn }}
    {{- include "npukube.needDefaults" (list "scheduler" $values) }}
    {{- if not $isRecent }}
      {{- fail "the scheduler needs Kubernetes 1.30 or later" }}
    {{- end }}
    {{- if and (not $image) (or $needsSecond (not (or $own $extendsVolcano))) }}
      {{- if eq $secondWish "false" }}
        {{- fail "scheduler.secondScheduler.enabled is false: then standInForVolcano cannot be set, and kubeSchedulers or volcano.enabled must be" }}
      {{- end }}
      {{- fail "set scheduler.secondScheduler.image to a kube-scheduler of the cluster's version: the cluster shows none" }}
    {{- end }}
    {{- if and $second.standInForVolcano (or $hasVolcano $extendsVolcano) }}
      {{- fail "scheduler.secondScheduler.standInForVolcano is for a cluster without Volcano and its CRDs" }}
    {{- end }}
    {{- if $extendsVolcano }}
      {{- range (lookup "v1" "ConfigMap" $values.volcano.namespace "").items }}
        {{- if get (.data | default dict) "volcano-scheduler.conf" | contains "volcano-npu" }}
          {{- fail (printf "ConfigMap %s/%s has the vendor's plugin, which chooses chips too: take it out, or set scheduler.volcano.enabled=false" .metadata.namespace .metadata.name) }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $profiles := list }}
    {{- if $image }}
      {{- $profiles = ternary (list "npukube" "volcano") (list "npukube") $second.standInForVolcano }}
    {{- end }}
    {{- $routes := and $image $second.takeDefault (not (has "default-scheduler" $own)) }}
    {{- $served := concat $profiles $own }}
    {{- if $routes }}
      {{- $served = append $served "default-scheduler" }}
    {{- end }}
    {{- if $extendsVolcano }}
      {{- $served = append $served $values.volcano.schedulerName }}
    {{- end }}
    {{- if ne (len $served) (len (uniq $served)) }}
      {{- fail (printf "two schedulers have the same name: %s" (join ", " $served)) }}
    {{- end }}
image: {{ quote $image }}
profiles: {{ toJson $profiles }}
routeTo: {{ if $routes }}npukube{{ end }}
kubeSchedulers: {{ concat $profiles $own | toJson }}
served: {{ toJson $served }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes running, our Deployment, and mayGuess: not every registry that has kube-proxy has kube-scheduler. */}}
{{- define "npukube.kubeSchedulerImage" }}
{{- $image := "" }}
{{- range (lookup "v1" "Pod" "kube-system" "").items }}
  {{- if eq (dig "metadata" "labels" "component" "" .) "kube-scheduler" }}
    {{- $image = (first .spec.containers).image }}
  {{- end }}
{{- end }}
{{- $current := "" }}
{{- range dig "spec" "template" "spec" "containers" list .running }}
  {{- if eq .name "kube-scheduler" }}
    {{- $current = .image }}
  {{- end }}
{{- end }}
{{- if and (not $image) .mayGuess }}
  {{- range lookup "apps/v1" "DaemonSet" "kube-system" "kube-proxy" | dig "spec" "template" "spec" "containers" list }}
    {{- if regexMatch "/kube-proxy:v[0-9.]+$" .image }}
      {{- $image = replace "/kube-proxy:" "/kube-scheduler:" .image }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $image | default $current }}
{{- end }}

{{/* The Secret's data. Each call draws new ones if the cluster has none. */}}
{{- define "npukube.credentials" }}
{{- with (lookup "v1" "Secret" "mindx-dl" "npukube-scheduler").data }}
{{ toYaml . }}
{{- else }}
{{- $days := 3650 }}
{{- $authority := genCA "npukube-scheduler" $days }}
{{- $server := genSignedCert "npukube-extender" nil (list "npukube-extender.mindx-dl.svc") $days $authority }}
{{- $client := genSignedCert "kube-scheduler" nil nil $days $authority }}
ca.crt: {{ b64enc $authority.Cert }}
tls.crt: {{ b64enc $server.Cert }}
tls.key: {{ b64enc $server.Key }}
client.crt: {{ b64enc $client.Cert }}
client.key: {{ b64enc $client.Key }}
{{- /* A webhook's path may have no capitals. */}}
token: {{ randAlphaNum 48 | lower | b64enc }}
{{- end }}
{{- end }}

{{/* Takes profiles and resources. */}}
{{- define "npukube.secondSchedulerConfiguration" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# It binds NPU pods only through the extender beside it, which has a Lease.
leaderElection: {leaderElect: false}
clientConnection: {qps: 1000, burst: 2000}
# The extender can pack tightly only among the nodes that it is shown.
percentageOfNodesToScore: 100
podMaxBackoffSeconds: 2
profiles:
  {{- range .profiles }}
  - schedulerName: {{ . }}
  {{- end }}
extenders:
  - urlPrefix: http://127.0.0.1:11262/kube
    filterVerb: filter
    bindVerb: bind
    preemptVerb: preempt
    nodeCacheCapable: true
    httpTimeout: 30s
    managedResources:
      {{- range .resources }}
      - name: {{ . }}
      {{- end }}
{{- end }}
