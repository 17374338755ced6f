apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: hello-vcjob
  # This asks for a rank table.
  labels: {ring-controller.atlas: ascend-910b}
spec:
  schedulerName: volcano
  minAvailable: 2
  tasks:
    - name: worker
      replicas: 2
      template:
        metadata:
          labels: {app: hello-vcjob}
        spec:
          restartPolicy: Never
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hello-vcjob}}}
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
