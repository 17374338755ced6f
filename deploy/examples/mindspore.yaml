apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: hello-mindspore
  labels: {framework: mindspore}
spec:
  successPolicy: AllWorkers
  replicaSpecs:
    Scheduler:
      replicas: 1
      template:
        spec:
          containers:
            # It has no chips, and so no table to wait for.
            - name: ascend
              image: npukube
              command: [python3, /example/hello_ranks.py]
              volumeMounts:
                - {name: program, mountPath: /example}
          volumes:
            - {name: program, configMap: {name: hello-ranks}}
    Worker:
      replicas: 2
      template:
        metadata:
          labels: {app: hello-mindspore}
        spec:
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hello-mindspore}}}
          containers:
            - name: ascend
              image: npukube
              command: [sh, /user/serverid/devindex/config/wait-for-table, python3, /example/hello_ranks.py]
              env:
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              resources:
                limits: {huawei.com/Ascend910: 2}
              volumeMounts:
                - {name: program, mountPath: /example}
          volumes:
            - {name: program, configMap: {name: hello-ranks}}
