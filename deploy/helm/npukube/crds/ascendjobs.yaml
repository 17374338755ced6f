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
