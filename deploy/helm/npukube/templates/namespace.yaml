{{- /* Someone else's is left alone. Ours stays in the release, or a rollback would try to create it again. */}}
{{- $existing := lookup "v1" "Namespace" "" "mindx-dl" }}
{{- $isOurs := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing) .Release.Name }}
{{- $isNeeded := or .Values.noded.enabled (include "npukube.clusterDaemons" . | fromYaml) }}
{{- if and $isNeeded (ne .Release.Namespace "mindx-dl") (or (not $existing) $isOurs) }}
apiVersion: v1
kind: Namespace
metadata:
  name: mindx-dl
  labels:
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # The vendor's components may have moved in since.
    helm.sh/resource-policy: keep
{{- end }}
