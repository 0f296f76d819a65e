{{- $webhook := .Values.webhook }}
{{- $tls := include "tls" . }}
{{- $registration := .Files.Get "files/webhooks.yaml" | fromYaml }}
{{- /* Scaled to zero, the first review also waits for a Pod to start. */}}
{{- $coldStart := ternary dict (dict "timeoutSeconds" 15) (eq $webhook.platform "deployment") }}
{{- range $registration.configurations }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: marimo-serverless
  labels:
    {{- include "selector" "webhook" | nindent 4 }}
  {{- if ne $tls "self" }}
  annotations:
    marimo.io/certificate-provider: {{ $tls }}
    {{- if $webhook.certManager }}
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/marimo-serverless-webhook
    {{- end }}
  {{- end }}
webhooks:
  - {{ toYaml (merge .webhook $coldStart $registration.common) | indent 4 | trim }}
    clientConfig:
      {{- if $webhook.url }}
      url: {{ print (trimSuffix "/" $webhook.url) .path | quote }}
      {{- else }}
      service: {name: marimo-serverless-webhook, namespace: {{ quote $.Release.Namespace }}, path: {{ .path }}}
      {{- end }}
      {{- /* Even when empty, to remove a bundle that the replicas or cert-manager wrote before. */}}
      {{- if or $webhook.url $webhook.tlsSecret }}
      caBundle: {{ b64enc $webhook.caBundle | quote }}
      {{- end }}
{{- end }}

{{- if eq $tls "self" }}
---
{{/* The webhook fills it. It is listed here so that uninstalling removes the key. */}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "metadata" (list . "webhook") | nindent 2 }}
{{- end }}

{{- if ne $webhook.platform "external" }}
{{- include "account" (list . "webhook") }}
{{- with .Values.policies }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" (list $ "policy") | nindent 2 }}
data:
  policy.yaml: |
    {{- toYaml (dict "rules" .) | nindent 4 }}
{{- end }}
{{- else if .Values.policies }}
{{- fail "with webhook.platform=external, pass policies to your own webhook with --policy" }}
{{- end }}

{{- if eq $webhook.platform "deployment" }}
{{- include "deployment" (list . "webhook" $webhook.resources $webhook.replicas) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metadata" (list . "webhook") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "selector" "webhook" | nindent 6 }}
{{- else if eq $webhook.platform "knative" }}
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  {{- /* Knative makes a core Service of this name, which must not be the Deployment's in an upgrade between them. */}}
  {{- include "metadata" (list . "admission") | nindent 2 }}
spec:
  template:
    metadata:
      {{- include "podMetadata" (list . "webhook") | nindent 6 }}
    spec:
      {{- include "pod" (list . "webhook" $webhook.resources) | nindent 6 }}
{{- end }}
