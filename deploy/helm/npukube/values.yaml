image:
  # No image is published: build the Dockerfile, and name where you pushed it.
  repository: localhost/npukube
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They must be in the release's namespace and in mindx-dl.
  pullSecrets: []

# The kubelet's --root-dir.
kubeletRoot: /var/lib/kubelet
logLevel: info
# These four place the node daemons. ClusterD, the operator and the scheduler have their own.
priorityClassName: system-node-critical
# None is needed: the daemons idle on nodes without NPUs.
nodeSelector: {}
affinity: {}
tolerations:
  - operator: Exists
podAnnotations: {}

devicePlugin:
  enabled: true
  # Another scheduler writes each pod's chips into its annotations. With ours on, this is true anyway.
  schedulerChooses: false
  # How devices get into a container: allocate, cdi or hook.
  injection: allocate
  # More host paths for every NPU container, read-only.
  extraMounts: []
  # The kubelet keeps this directory where it is, whatever its --root-dir.
  pluginDir: /var/lib/kubelet/device-plugins
  # Where it may read jobs' rank tables. Empty means every namespace.
  jobNamespaces: []
  # faultCode.json and faultCustomization.json, as YAML or as text from --set-file.
  faultCode: null
  faultCustomization: null
  # Layouts by name, to choose from with the node label npukube.io/vnpu-layout.
  vnpuLayouts: {}
  # The new plugin starts beside the old, so that one is registered throughout.
  maxSurge: 10%
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

noded:
  enabled: true
  # NodeDConfiguration.json, as YAML or as text from --set-file.
  faultConfig: null
  maxUnavailable: 10%
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {memory: 256Mi}

clusterd:
  # true, false or auto. With auto, an install starts it unless the vendor's is there, and an upgrade
  # leaves it on or off as it was.
  enabled: auto
  # One leads and the others stand by.
  replicas: 1
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  affinity: {}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

operator:
  enabled: auto
  # Shared storage on the operator's node, for jobs with a volume named ranktable. The vendor's is
  # /user/mindx-dl/ranktable. It is made if it is missing. The operator then runs as root.
  sharedDirectory: ""
  replicas: 1
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  affinity: {}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

scheduler:
  # true, false or auto. With auto it is on if one of the three ways below is asked for. Otherwise an install starts
  # it where that is safe, and an upgrade leaves it as it was. It needs Kubernetes 1.30.
  enabled: auto
  # A kube-scheduler in our pod, named npukube, for a cluster whose own cannot be configured.
  secondScheduler:
    # With auto it runs if its image is known and kubeSchedulers is empty.
    enabled: auto
    # If empty, that of the cluster's own kube-scheduler, or the one beside its kube-proxy's.
    image: ""
    # It takes the NPU pods that name no scheduler.
    takeDefault: true
    # It also answers to `schedulerName: volcano`. Only for a cluster without Volcano.
    standInForVolcano: false
    resources:
      requests: {cpu: 100m, memory: 128Mi}
  # The profiles of your own kube-scheduler, once it has our extender. Usually [default-scheduler].
  kubeSchedulers: []
  # Stock Volcano, once it has our extender.
  volcano:
    enabled: false
    schedulerName: volcano
    # Only these pods may reach the extender's port.
    namespace: volcano-system
    podLabels: {app: volcano-scheduler}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  affinity:
    nodeAffinity:
      # Those nodes have kube-scheduler's image already.
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    # No NPU pod starts while it is away, so it leaves a failed node soon.
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}

hook:
  # Install npukube-runtime on each node before the plugin starts. This edits the container engine's configuration.
  install: false
  # How to restart the engine, where systemd does not run it.
  restartCommand: ""
  extraArgs: []

# Keeps each daemon to its own node's objects. It has no effect before Kubernetes 1.30.
admissionPolicy:
  enabled: true

# Fake NPUs on every node, for a cluster without hardware.
fake:
  enabled: false
  profile: 910b

monitoring:
  # The first two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  interval: 30s
  # By which your Prometheus selects monitors and rules.
  labels: {}
