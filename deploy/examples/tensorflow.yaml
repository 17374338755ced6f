apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: hello-tensorflow
  labels: {framework: tensorflow}
spec:
  successPolicy: AllWorkers
  replicaSpecs:
    Chief:
      replicas: 1
      template: &pod
        metadata:
          labels: {app: hello-tensorflow}
        spec:
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hello-tensorflow}}}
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
