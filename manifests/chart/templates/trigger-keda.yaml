{{- if eq .Values.trigger "keda" }}
{{- include "account" (list . "reconciler") }}
{{- include "deployment" (list . "reconciler" .Values.reconciler.resources nil) }}
{{- include "account" (list . "backlog") }}
{{- include "deployment" (list . "backlog" .Values.keda.resources 1) }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "metadata" (list . "reconciler") | nindent 2 }}
spec:
  scaleTargetRef: {name: marimo-serverless-reconciler}
  minReplicaCount: 0
  maxReplicaCount: 1
  pollingInterval: {{ .Values.keda.pollingInterval }}
  cooldownPeriod: {{ .Values.keda.cooldownPeriod }}
  {{- /* In an upgrade to `watch`, KEDA can scale to zero after Helm has set the replicas. */}}
  advanced: {restoreToOriginalReplicaCount: true}
  triggers:
    - type: metrics-api
      metadata:
        url: http://marimo-serverless-backlog.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:8080/backlog
        valueLocation: pending
        targetValue: "1"
{{- end }}
