apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  # Name where you pushed the image. Any other with sh and Python 3.11 will do.
  - {name: npukube, newName: localhost/npukube, newTag: 0.2.0}
configMapGenerator:
  - name: hello-ranks
    files: [hello_ranks.py]
    # Kustomize would not follow a changed name into a custom resource.
    options: {disableNameSuffixHash: true}
