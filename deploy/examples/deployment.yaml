apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello-deployment
  # This asks for a rank table. The only volume below is the program's.
  labels: {ring-controller.atlas: ascend-910b}
spec:
  replicas: 2
  # The ranks start together, and a surplus pod would find no node.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: hello-deployment}
  template:
    metadata:
      labels: {app: hello-deployment}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hello-deployment}}}
      containers:
        - name: ascend
          image: npukube
          command: [sh, /user/serverid/devindex/config/wait-for-table, python3, /example/hello_ranks.py, --stay]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          resources:
            limits: {huawei.com/Ascend910: 2}
          volumeMounts:
            - {name: program, mountPath: /example}
      volumes:
        - {name: program, configMap: {name: hello-ranks}}
