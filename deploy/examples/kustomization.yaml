# kubectl apply -k deploy/examples
# Together they take 8 chips on each of two nodes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [pytorch.yaml, mindspore.yaml, tensorflow.yaml, deployment.yaml]
components: [program]
