apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: hello-pytorch
  labels: {framework: pytorch}
spec:
  successPolicy: AllWorkers
  replicaSpecs:
    Master:
      replicas: 1
      template: &pod
        metadata:
          labels: {app: hello-pytorch}
        spec:
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hello-pytorch}}}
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
    Worker:
      replicas: 1
      template: *pod
