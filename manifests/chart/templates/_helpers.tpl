{{/*
Names are fixed: a cluster has one CRD and so one installation, and the webhook finds its objects by name.
Helpers take a list whose first item is the root context.
*/}}

{{- define "selector" -}}
app.kubernetes.io/name: marimo-serverless
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "clusterMetadata" -}}
name: marimo-serverless-{{ . }}
labels:
  {{- include "selector" . | nindent 2 }}
{{- end }}

{{- define "metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "clusterMetadata" (last .) }}
{{- end }}

{{/* Who provides the webhook's certificate: "platform", "secret" or "self". */}}
{{- define "tls" -}}
{{- with .Values.webhook }}
  {{- if gt (len (compact (list .url .tlsSecret .certManager))) 1 }}
    {{- fail "set only one of webhook.url, webhook.tlsSecret and webhook.certManager" }}
  {{- else if and (ne .platform "deployment") (not .url) }}
    {{- fail (printf "webhook.platform=%s needs webhook.url: the API server calls webhooks over HTTPS only" .platform) }}
  {{- else if and .caBundle (not (or .url .tlsSecret)) }}
    {{- fail "webhook.caBundle goes with webhook.url or webhook.tlsSecret" }}
  {{- else if and .tlsSecret (not .caBundle) }}
    {{- fail "webhook.tlsSecret needs webhook.caBundle, for the API server to trust it" }}
  {{- else if eq .tlsSecret "marimo-serverless-webhook" }}
    {{- fail "webhook.tlsSecret needs another name: marimo-serverless-webhook is the chart's own Secret, which this would delete" }}
  {{- else if .url }}platform
  {{- else if or .tlsSecret .certManager }}secret
  {{- else }}self
  {{- end }}
{{- end }}
{{- end }}
