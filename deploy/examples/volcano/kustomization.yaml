# kubectl apply -k deploy/examples/volcano
# It needs Volcano.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [vcjob.yaml]
components: [../program]
