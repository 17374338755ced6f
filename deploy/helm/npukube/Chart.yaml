apiVersion: v2
name: npukube
description: Huawei Ascend NPUs on Kubernetes
type: application
version: 0.3.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
