{{- $plugin := .Values.devicePlugin }}
{{- if $plugin.enabled }}
{{- $container := dict "root" . "resources" $plugin.resources }}
{{- $podResources := printf "%s/pod-resources" .Values.kubeletRoot | clean }}
{{- $pluginDir := clean $plugin.pluginDir }}
{{- $writesCdi := ne $plugin.injection "allocate" }}
{{- $splitsChips := and $plugin.vnpuLayouts (not .Values.fake.enabled) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: npukube-device-plugin
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "npukube.selector" "device-plugin" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "npukube.selector" "device-plugin" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: {{ toJson $plugin.maxSurge }}, maxUnavailable: 0}
  template:
    {{- include "npukube.pod" (dict "root" . "component" "device-plugin") | nindent 4 }}
      # The driver names processes by the host's ids.
      hostPID: true
      {{- if or .Values.fake.enabled .Values.hook.install }}
      initContainers:
        {{- if .Values.fake.enabled }}
        {{- include "npukube.fakeInit" $container | nindent 8 }}
        {{- end }}
        {{- if .Values.hook.install }}
        - name: install-hook
          {{- include "npukube.container" $container | nindent 10 }}
          command: [npukube, hook, install]
          args:
            - --root=/host
            {{- with .Values.hook.restartCommand }}
            {{- /* The kubelet would take $(NAME) for a variable, and $$ for one dollar sign. */}}
            - {{ printf "--restart-command=%s" . | replace "$" "$$" | quote }}
            {{- else }}
            - --restart
            {{- end }}
            {{- range .Values.hook.extraArgs }}
            - {{ quote . }}
            {{- end }}
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
        {{- end }}
      {{- end }}
      containers:
        - name: device-plugin
          {{- include "npukube.container" $container | nindent 10 }}
          command: [npukube, device-plugin]
          args:
            - --host-root=/host
            - --idle-without-npus
            - --log-level={{ .Values.logLevel }}
            - --plugin-dir={{ $pluginDir }}
            - --pod-resources-socket={{ $podResources }}/kubelet.sock
            - --scheduler-chooses={{ or $plugin.schedulerChooses (not (empty (include "npukube.scheduling" . | fromYaml))) }}
            - --injection={{ $plugin.injection }}
            {{- range $plugin.extraMounts }}
            - {{ printf "--mount=%s" . | quote }}
            {{- end }}
            {{- range $plugin.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "npukube.env" . | nindent 12 }}
            - name: LD_LIBRARY_PATH
              value: /host/usr/local/Ascend/driver/lib64/driver:/host/usr/local/Ascend/driver/lib64/common
            # For npu-smi in this container, which asks the plugin before it changes a chip.
            - {name: NPUKUBE_KUBELET_ROOT, value: {{ dir $pluginDir | quote }}}
          {{- /* One hung chip must not hold up the rollout for every other node. */}}
          {{- include "npukube.probes" (dict "port" 11251 "readiness" "/readyz?exclude=chips") | nindent 10 }}
          # The usual place would be in the host's /dev.
          terminationMessagePath: /run/termination-log
          volumeMounts:
            {{- include "npukube.hostMounts" . | nindent 12 }}
            # The driver opens /dev/davinci_manager, and a container's own /dev lacks nodes that come later.
            - {name: dev, mountPath: /dev}
            # The plugin hands paths in here to the kubelet, so they are the same inside and out.
            - {name: device-plugins, mountPath: {{ quote $pluginDir }}}
            - {name: pod-resources, mountPath: {{ quote $podResources }}, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $writesCdi }}
            - {name: cdi, mountPath: /var/run/cdi}
            {{- end }}
            {{- if $splitsChips }}
            # The driver records vNPUs in /etc/vnpu.cfg, under a lock that it shares with npu-smi.
            - {name: etc, mountPath: /host/etc}
            - {name: vnpu-lock, mountPath: /run/vnpu_cfg_lock}
            {{- end }}
      volumes:
        {{- include "npukube.hostVolumes" . | nindent 8 }}
        - {name: device-plugins, hostPath: {path: {{ quote $pluginDir }}, type: Directory}}
        - {name: pod-resources, hostPath: {path: {{ quote $podResources }}, type: Directory}}
        - {name: tmp, emptyDir: {}}
        {{- if $writesCdi }}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $splitsChips }}
        - {name: etc, hostPath: {path: /etc, type: Directory}}
        - {name: vnpu-lock, hostPath: {path: /run/vnpu_cfg_lock, type: DirectoryOrCreate}}
        {{- end }}
{{- else if .Values.hook.install }}
{{- fail "hook.install needs devicePlugin.enabled: the plugin's pod installs the hook" }}
{{- end }}
