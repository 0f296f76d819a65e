apiVersion: v2
name: marimo-serverless
description: Runs marimo notebooks on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
