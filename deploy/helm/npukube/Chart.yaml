apiVersion: v2
name: npukube
description: Huawei Ascend NPUs on Kubernetes
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
