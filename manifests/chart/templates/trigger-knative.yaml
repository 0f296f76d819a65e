{{- define "source" -}}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  serviceAccountName: marimo-serverless-source
  {{- /* Only names travel, so no notebook's content or environment passes through the Broker. */}}
  mode: Reference
  {{- with (first .).Values.watchNamespaces }}
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
  {{- else }}
  namespaceSelector: {}
  {{- end }}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: marimo-serverless-events}
{{- end }}

{{- if eq .Values.trigger "knative" }}
{{- $function := "{apiVersion: serving.knative.dev/v1, kind: Service, name: marimo-serverless-function}" }}
{{- include "account" (list . "function") }}
{{- include "account" (list . "source") }}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  {{- include "metadata" (list . "function") | nindent 2 }}
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        {{- include "selector" "function" | nindent 8 }}
      annotations:
        autoscaling.knative.dev/max-scale: {{ quote .Values.knative.maxScale }}
    spec:
      {{- /* A sweep takes at most 4 minutes. */}}
      timeoutSeconds: 300
      {{- include "pod" (list . "function" .Values.knative.resources) | nindent 6 }}
{{ include "source" (list . "notebooks") }}
  resources:
    {{- /* Knative guesses the plural from this. MarimoNotebook would watch nothing. */}}
    - {apiVersion: marimo.io/v1alpha1, kind: Marimo}
{{ include "source" (list . "children") }}
  {{- /* By label and not by `owner`, which would drop every retained claim. */}}
  resources:
    {{- range list "Pod" "Service" "ConfigMap" "PersistentVolumeClaim" }}
    - apiVersion: v1
      kind: {{ . }}
      selector:
        matchLabels: {app.kubernetes.io/name: marimo, app.kubernetes.io/managed-by: marimo-operator}
    {{- end }}
---
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  {{- include "metadata" (list . "events") | nindent 2 }}
  {{- with .Values.knative.brokerClass }}
  annotations: {eventing.knative.dev/broker.class: {{ quote . }}}
  {{- end }}
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  {{- include "metadata" (list . "function") | nindent 2 }}
spec:
  broker: marimo-serverless-events
  subscriber: {ref: {{ $function }}}
  {{- /* About 4 minutes in all. After that, the sweep has it. */}}
  delivery: {retry: 8, backoffPolicy: exponential, backoffDelay: PT1S}
---
{{/* Sources send nothing for what happened while they were down. It skips the Broker: the next one is its retry. */}}
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  {{- include "metadata" (list . "sweep") | nindent 2 }}
spec:
  schedule: {{ quote .Values.knative.sweepSchedule }}
  sink: {ref: {{ $function }}}
{{- end }}
