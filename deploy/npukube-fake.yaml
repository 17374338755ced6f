# Rendered from deploy/helm/npukube by `make manifests`. Needs Kubernetes 1.30 or later.
---
# Source: npukube/crds/ascendjobs.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ascendjobs.mindxdl.gitee.com
spec:
  group: mindxdl.gitee.com
  scope: Namespaced
  names:
    kind: AscendJob
    listKind: AscendJobList
    plural: ascendjobs
    singular: ascendjob
    shortNames: [acjob]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Reason, type: string, jsonPath: ".status.conditions[-1:].reason"}
        - {name: Restarts, type: string, jsonPath: '.metadata.annotations.npukube\.io/restarts'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: ".status.conditions[-1:].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: A job on Ascend NPUs. It needs the label `framework`, with pytorch, mindspore or tensorflow.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: >-
                self.spec.replicaSpecs.all(role, role == 'Worker' ||
                (size(self.metadata.name) + size(role) <= 60 && !self.metadata.name.contains('.')))
              message: metadata.name must have no dot, and the Service's name <job>-<leader type>-0 at most 63 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              required: [replicaSpecs]
              properties:
                schedulerName:
                  description: For pods whose template names none. The default is Volcano, where it is installed.
                  type: string
                successPolicy:
                  description: By default every pod must succeed. AllWorkers does not wait for a leader that has no chips.
                  type: string
                  enum: ["", AllWorkers]
                replicaSpecs:
                  description: Worker, and the framework's leader, which is Master, Scheduler or Chief.
                  type: object
                  minProperties: 1
                  maxProperties: 2
                  x-kubernetes-validations:
                    - rule: self.all(role, role in ['Master', 'Scheduler', 'Chief', 'Worker'])
                      message: the replica types are Master, Scheduler, Chief and Worker
                    - rule: size(self) < 2 || 'Worker' in self
                      message: a job has only one of Master, Scheduler and Chief
                    - rule: self.all(role, role == 'Worker' || !has(self[role].replicas) || self[role].replicas == 1)
                      message: replicas must be 1 for a Master, Scheduler or Chief
                  additionalProperties:
                    type: object
                    required: [template]
                    properties:
                      replicas: {type: integer, format: int32, minimum: 0, maximum: 20000, default: 1}
                      restartPolicy:
                        description: Replaces the template's. ExitCode replaces a pod that exits with 128 or more.
                        type: string
                        enum: ["", Always, OnFailure, Never, ExitCode]
                        default: Never
                      template:
                        description: A pod template. The API server checks the rest of it when the first pod is created.
                        type: object
                        required: [spec]
                        properties:
                          metadata:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              labels: {type: object, additionalProperties: {type: string}}
                              annotations: {type: object, additionalProperties: {type: string}}
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [containers]
                            properties:
                              containers:
                                type: array
                                maxItems: 100
                                x-kubernetes-validations:
                                  - rule: self.exists(each, each.name == 'ascend' && has(each.image) && each.image != '')
                                    message: needs a container named ascend, with an image
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  required: [name]
                                  properties:
                                    name: {type: string, maxLength: 63}
                                    image: {type: string}
                runPolicy:
                  type: object
                  properties:
                    cleanPodPolicy:
                      description: Which pods are deleted when the job ends. Pending ones always are.
                      type: string
                      enum: ["", None, Running, All]
                    backoffLimit:
                      description: How many restarts are allowed. The default is the label fault-retry-times, or no limit.
                      type: integer
                      format: int32
                      minimum: 0
                    activeDeadlineSeconds:
                      description: The job is stopped so long after status.startTime.
                      type: integer
                      format: int64
                      minimum: 1
                    ttlSecondsAfterFinished:
                      description: The job is deleted so long after status.completionTime.
                      type: integer
                      format: int32
                      minimum: 0
                    schedulingPolicy:
                      description: For the job's PodGroup. It has no effect without Volcano.
                      type: object
                      properties:
                        minAvailable: {type: integer, format: int32, minimum: 0}
                        queue: {type: string, maxLength: 253}
                        priorityClass: {type: string, maxLength: 253}
                        minResources:
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$'
            status:
              type: object
              properties:
                startTime: {type: string, format: date-time}
                completionTime: {type: string, format: date-time}
                lastReconcileTime: {type: string, format: date-time}
                conditions:
                  description: The last one is the job's state.
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastUpdateTime: {type: string, format: date-time}
                      lastTransitionTime: {type: string, format: date-time}
                replicaStatuses:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      active: {type: integer, format: int32}
                      succeeded: {type: integer, format: int32}
                      failed: {type: integer, format: int32}
                      labelSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}

---
# Source: npukube/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: mindx-dl
  labels:
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # The vendor's components may have moved in since.
    helm.sh/resource-policy: keep

---
# Source: npukube/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {"name":"npukube-clusterd","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {"name":"npukube-device-plugin","namespace":"kube-system"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {"name":"npukube-noded","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {"name":"npukube-operator","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {"name":"npukube-clusterd"}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {"name":"npukube-device-plugin"}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {"name":"npukube-noded"}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {"name":"npukube-operator"}
rules:
  - apiGroups: ["mindxdl.gitee.com"]
    resources: [ascendjobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: ["mindxdl.gitee.com"]
    resources: [ascendjobs/finalizers]
    verbs: [update]
  - apiGroups: ["mindxdl.gitee.com"]
    resources: [ascendjobs/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: ["batch.volcano.sh"]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["scheduling.volcano.sh"]
    resources: [queues]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, delete]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [list, watch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {"name":"npukube-clusterd"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: npukube-clusterd}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-clusterd","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {"name":"npukube-device-plugin"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: npukube-device-plugin}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-device-plugin","namespace":"kube-system"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {"name":"npukube-noded"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: npukube-noded}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-noded","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {"name":"npukube-operator"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: npukube-operator}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-operator","namespace":"mindx-dl"}

---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-clusterd-election","namespace":"mindx-dl"}
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [create]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, update]
    resourceNames: [npukube-clusterd]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-clusterd","namespace":"default"}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-clusterd","namespace":"kube-system"}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-clusterd","namespace":"mindx-dl"}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list, watch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-device-plugin","namespace":"kube-system"}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-noded","namespace":"mindx-dl"}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [get]
    resourceNames: [noded]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [create, patch]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-noded","namespace":"default"}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {"name":"npukube-operator-election","namespace":"mindx-dl"}
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [create]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, update]
    resourceNames: [npukube-operator]
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-clusterd-election","namespace":"mindx-dl"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-clusterd-election}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-clusterd","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-clusterd","namespace":"default"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-clusterd}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-clusterd","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-clusterd","namespace":"kube-system"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-clusterd}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-clusterd","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-clusterd","namespace":"mindx-dl"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-clusterd}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-clusterd","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-device-plugin","namespace":"kube-system"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-device-plugin}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-device-plugin","namespace":"kube-system"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-noded","namespace":"mindx-dl"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-noded}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-noded","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-noded","namespace":"default"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-noded}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-noded","namespace":"mindx-dl"}
---
# Source: npukube/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {"name":"npukube-operator-election","namespace":"mindx-dl"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npukube-operator-election}
subjects:
  - {"kind":"ServiceAccount","name":"npukube-operator","namespace":"mindx-dl"}
---
# Source: npukube/templates/cluster-daemons.yaml
apiVersion: v1
kind: Service
metadata: {name: clusterd-grpc-svc, namespace: mindx-dl}
spec:
  selector:
    app.kubernetes.io/name: npukube
    app.kubernetes.io/component: clusterd
  ports:
    - {name: grpc, port: 8899}
---
# Source: npukube/templates/device-plugin.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: npukube-device-plugin
  namespace: kube-system
  labels:
    app.kubernetes.io/name: npukube
    app.kubernetes.io/component: device-plugin
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: npukube
      app.kubernetes.io/component: device-plugin
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: "10%", maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: npukube
        app.kubernetes.io/component: device-plugin
    spec:
      serviceAccountName: npukube-device-plugin
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      # The driver names processes by the host's ids.
      hostPID: true
      initContainers:
        - name: fake-npus
          image: "localhost/npukube:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext: {privileged: true, readOnlyRootFilesystem: true, runAsUser: 0}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"128Mi"}}
          command: [fakedev, provision, /run/npukube-fake, --root=/host, --host-ip=$(HOST_IP), --profile=910b]
          env:
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /host/dev}
            - {name: fake, mountPath: /run/npukube-fake}
      containers:
        - name: device-plugin
          image: "localhost/npukube:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext: {privileged: true, readOnlyRootFilesystem: true, runAsUser: 0}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"128Mi"}}
          command: [npukube, device-plugin]
          args:
            - --host-root=/host
            - --idle-without-npus
            - --log-level=info
            - --plugin-dir=/var/lib/kubelet/device-plugins
            - --pod-resources-socket=/var/lib/kubelet/pod-resources/kubelet.sock
            - --scheduler-chooses=false
            - --injection=allocate
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: NPUKUBE_FAKE, value: /run/npukube-fake}
            - name: LD_LIBRARY_PATH
              value: /host/usr/local/Ascend/driver/lib64/driver:/host/usr/local/Ascend/driver/lib64/common
            # For npu-smi in this container, which asks the plugin before it changes a chip.
            - {name: NPUKUBE_KUBELET_ROOT, value: "/var/lib/kubelet"}
          ports:
            - {name: http, containerPort: 11251}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz?exclude=chips", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # The usual place would be in the host's /dev.
          terminationMessagePath: /run/termination-log
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /host/dev}
            - {name: fake, mountPath: /run/npukube-fake}
            # The driver opens /dev/davinci_manager, and a container's own /dev lacks nodes that come later.
            - {name: dev, mountPath: /dev}
            # The plugin hands paths in here to the kubelet, so they are the same inside and out.
            - {name: device-plugins, mountPath: "/var/lib/kubelet/device-plugins"}
            - {name: pod-resources, mountPath: "/var/lib/kubelet/pod-resources", readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: fake, hostPath: {path: /run/npukube-fake, type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: "/var/lib/kubelet/device-plugins", type: Directory}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: tmp, emptyDir: {}}

---
# Source: npukube/templates/noded.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  # NodeD makes the DaemonSet of this name the owner of its reports, so that they go when it does.
  name: noded
  namespace: mindx-dl
  labels:
    app.kubernetes.io/name: npukube
    app.kubernetes.io/component: noded
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: npukube
      app.kubernetes.io/component: noded
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: "10%"}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: npukube
        app.kubernetes.io/component: noded
    spec:
      serviceAccountName: npukube-noded
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      # To see the host's ports.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      initContainers:
        - name: fake-npus
          image: "localhost/npukube:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext: {privileged: true, readOnlyRootFilesystem: true, runAsUser: 0}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"10m","memory":"96Mi"}}
          command: [fakedev, provision, /run/npukube-fake, --root=/host, --host-ip=$(HOST_IP), --profile=910b]
          env:
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /host/dev}
            - {name: fake, mountPath: /run/npukube-fake}
      containers:
        - name: noded
          image: "localhost/npukube:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext: {privileged: true, readOnlyRootFilesystem: true, runAsUser: 0}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"10m","memory":"96Mi"}}
          command: [npukube, noded]
          args:
            - --host-root=/host
            - --idle-without-npus
            - --log-level=info
            - --state-dir=/var/lib/npukube/noded
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - {name: NPUKUBE_FAKE, value: /run/npukube-fake}
          ports:
            - {name: http, containerPort: 11255}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /host/dev}
            - {name: fake, mountPath: /run/npukube-fake}
            - {name: state, mountPath: /var/lib/npukube/noded}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: fake, hostPath: {path: /run/npukube-fake, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/npukube/noded, type: DirectoryOrCreate}}

---
# Source: npukube/templates/cluster-daemons.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: npukube-clusterd
  namespace: mindx-dl
  labels:
    app.kubernetes.io/name: npukube
    app.kubernetes.io/component: clusterd
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: npukube
      app.kubernetes.io/component: clusterd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: npukube
        app.kubernetes.io/component: clusterd
    spec:
      serviceAccountName: npukube-clusterd
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane"}]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: npukube
              app.kubernetes.io/component: clusterd
      containers:
        - name: clusterd
          image: "localhost/npukube:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true,"runAsGroup":65532,"runAsNonRoot":true,"runAsUser":65532,"seccompProfile":{"type":"RuntimeDefault"}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"50m","memory":"128Mi"}}
          command: [npukube, clusterd]
          args:
            - --log-level=info
            - --healthz-address=11253
          env:
            # Its name in the Lease.
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 11253}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
---
# Source: npukube/templates/cluster-daemons.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: npukube-operator
  namespace: mindx-dl
  labels:
    app.kubernetes.io/name: npukube
    app.kubernetes.io/component: operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: npukube
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: npukube
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: npukube-operator
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane"}]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: npukube
              app.kubernetes.io/component: operator
      containers:
        - name: operator
          image: "localhost/npukube:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true,"runAsGroup":65532,"runAsNonRoot":true,"runAsUser":65532,"seccompProfile":{"type":"RuntimeDefault"}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"50m","memory":"128Mi"}}
          command: [npukube, operator]
          args:
            - --log-level=info
            - --healthz-address=11252
          env:
            # Its name in the Lease.
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: http, containerPort: 11252}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/readyz", port: http}
            periodSeconds: 5
            timeoutSeconds: 5

---
# Source: npukube/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: npukube-device-plugin
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", coordination.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodes, nodes/status, pods, configmaps, events, leases]
  matchConditions:
    - name: this-daemon
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:npukube-device-plugin'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - name: resource
      expression: request.resource.resource
    - name: target
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
  validations:
    - message: the token is not bound to a pod on a node
      expression: variables.node != ''
    - messageExpression: "'this object does not belong to node ' + variables.node"
      expression: >-
        variables.resource == 'nodes' ? variables.target.metadata.name == variables.node :
        variables.resource == 'configmaps' ? variables.target.metadata.name == 'mindx-dl-deviceinfo-' + variables.node :
        variables.resource == 'pods' ? variables.target.spec.?nodeName.orValue('') == variables.node :
        variables.resource == 'events' && variables.target.?source.?host.orValue('') == variables.node && (
        variables.target.involvedObject.kind == 'Pod' ||
        variables.target.involvedObject.kind == 'Node' && variables.target.involvedObject.name == variables.node)
    - message: only labels and annotations may change, and a Node's status
      expression: >-
        !(variables.resource in ['nodes', 'pods']) || dyn(object).spec == dyn(oldObject).spec &&
        [dyn(object).?metadata.orValue({}), dyn(oldObject).?metadata.orValue({})].all(entries, dyn(entries).all(k, k in ['labels', 'annotations', 'managedFields'] || dyn(dyn(object).?metadata.orValue({}))[?k] == dyn(dyn(oldObject).?metadata.orValue({}))[?k]))
    - message: only this daemon's own labels and annotations of the Node may change
      expression: >-
        variables.resource != 'nodes' ||
        [dyn(object).metadata.?labels.orValue({}), dyn(oldObject).metadata.?labels.orValue({})].all(entries, dyn(entries).all(k, k in ['accelerator', 'accelerator-type', 'host-arch', 'servertype', 'infer-card-type', 'node.kubernetes.io/npu.chip.name', 'mind-cluster/npu-chip-memory', 'huawei.com/driver.version', 'huawei.com/topotree.superpodid', 'npukube.io/vnpu-layout-state'] || dyn(dyn(object).metadata.?labels.orValue({}))[?k] == dyn(dyn(oldObject).metadata.?labels.orValue({}))[?k])) &&
        [dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})].all(entries, dyn(entries).all(k, k in ['baseDeviceInfos', 'superPodID', 'serverIndex', 'serverType', 'npukube.io/vnpu-layout-status'] || dyn(dyn(object).metadata.?annotations.orValue({}))[?k] == dyn(dyn(oldObject).metadata.?annotations.orValue({}))[?k]))
    - message: only the condition NPUFault of the Node's status may change
      expression: >-
        variables.resource != 'nodes' ||
        [dyn(object).?status.orValue({}), dyn(oldObject).?status.orValue({})].all(entries, dyn(entries).all(k, k == 'conditions' || dyn(dyn(object).?status.orValue({}))[?k] == dyn(dyn(oldObject).?status.orValue({}))[?k])) &&
        [object, oldObject].all(node, dyn(node).status.?conditions.orValue([]).all(c, c.type == 'NPUFault' ||
        [object, oldObject].all(other, c in dyn(other).status.?conditions.orValue([]))))
    - message: only the annotations about a pod's chips may change
      expression: >-
        variables.resource != 'pods' ||
        [dyn(object).metadata.?labels.orValue({}), dyn(oldObject).metadata.?labels.orValue({})].all(entries, dyn(entries).all(k, false || dyn(dyn(object).metadata.?labels.orValue({}))[?k] == dyn(dyn(oldObject).metadata.?labels.orValue({}))[?k])) &&
        [dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})].all(entries, dyn(entries).all(k, k.startsWith('huawei.com/Ascend') || k in ['huawei.com/kltDev', 'npukube.io/vnpus', 'predicate-time', 'ascend.kubectl.kubernetes.io/ascend-910-configuration'] || dyn(dyn(object).metadata.?annotations.orValue({}))[?k] == dyn(dyn(oldObject).metadata.?annotations.orValue({}))[?k]))
---
# Source: npukube/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: npukube-noded
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", coordination.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodes, nodes/status, pods, configmaps, events, leases]
  matchConditions:
    - name: this-daemon
      expression: request.userInfo.username == 'system:serviceaccount:mindx-dl:npukube-noded'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - name: resource
      expression: request.resource.resource
    - name: target
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
  validations:
    - message: the token is not bound to a pod on a node
      expression: variables.node != ''
    - messageExpression: "'this object does not belong to node ' + variables.node"
      expression: >-
        variables.resource == 'nodes' ? variables.target.metadata.name == variables.node :
        variables.resource == 'configmaps' ? variables.target.metadata.name == 'mindx-dl-nodeinfo-' + variables.node :
        variables.resource == 'leases' ? variables.target.metadata.name == 'npukube-noded-' + variables.node :
        variables.resource == 'events' && variables.target.?source.?host.orValue('') == variables.node && (
        variables.target.involvedObject.kind == 'Node' && variables.target.involvedObject.name == variables.node)
    - message: only labels and annotations may change, and a Node's status
      expression: >-
        !(variables.resource in ['nodes', 'pods']) || dyn(object).spec == dyn(oldObject).spec &&
        [dyn(object).?metadata.orValue({}), dyn(oldObject).?metadata.orValue({})].all(entries, dyn(entries).all(k, k in ['labels', 'annotations', 'managedFields'] || dyn(dyn(object).?metadata.orValue({}))[?k] == dyn(dyn(oldObject).?metadata.orValue({}))[?k]))
    - message: only this daemon's own labels and annotations of the Node may change
      expression: >-
        variables.resource != 'nodes' ||
        [dyn(object).metadata.?labels.orValue({}), dyn(oldObject).metadata.?labels.orValue({})].all(entries, dyn(entries).all(k, k in [] || dyn(dyn(object).metadata.?labels.orValue({}))[?k] == dyn(dyn(oldObject).metadata.?labels.orValue({}))[?k])) &&
        [dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})].all(entries, dyn(entries).all(k, k in ['product-serial-number'] || dyn(dyn(object).metadata.?annotations.orValue({}))[?k] == dyn(dyn(oldObject).metadata.?annotations.orValue({}))[?k]))
    - message: only the condition NodeFault of the Node's status may change
      expression: >-
        variables.resource != 'nodes' ||
        [dyn(object).?status.orValue({}), dyn(oldObject).?status.orValue({})].all(entries, dyn(entries).all(k, k == 'conditions' || dyn(dyn(object).?status.orValue({}))[?k] == dyn(dyn(oldObject).?status.orValue({}))[?k])) &&
        [object, oldObject].all(node, dyn(node).status.?conditions.orValue([]).all(c, c.type == 'NodeFault' ||
        [object, oldObject].all(other, c in dyn(other).status.?conditions.orValue([]))))
---
# Source: npukube/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: npukube-device-plugin
spec:
  policyName: npukube-device-plugin
  validationActions: [Deny]
---
# Source: npukube/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: npukube-noded
spec:
  policyName: npukube-noded
  validationActions: [Deny]
