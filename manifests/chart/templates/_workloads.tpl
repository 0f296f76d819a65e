{{/* The part of a PodSpec that a Deployment and a Knative Service share. Takes the root, the command, its resources. */}}
{{- define "pod" -}}
{{- $root := index . 0 }}{{ $command := index . 1 }}{{ $values := $root.Values }}
{{- $isWebhook := eq $command "webhook" }}
{{- $onKnative := or (eq $command "function") (and $isWebhook (eq $values.webhook.platform "knative")) }}
{{- $tls := ternary (include "tls" $root) "" $isWebhook }}
{{- $servesTls := has $tls (list "self" "secret") }}
{{- $hasPolicy := and $isWebhook $values.policies -}}
serviceAccountName: marimo-serverless-{{ $command }}
{{- if and $isWebhook (ne $tls "self") }}
automountServiceAccountToken: false
{{- end }}
enableServiceLinks: false
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
containers:
  - name: {{ $command }}
    image: {{ required "set image to the one that you built and pushed, such as REGISTRY/marimo-serverless:TAG" $values.image | quote }}
    args:
      - {{ $command }}
      {{- if eq $tls "platform" }}
      - --tls=off
      {{- else if eq $tls "secret" }}
      - --tls-cert=/etc/marimo-serverless/tls/tls.crt
      - --tls-key=/etc/marimo-serverless/tls/tls.key
      {{- end }}
      {{- if $hasPolicy }}
      - --policy=/etc/marimo-serverless/policy/policy.yaml
      {{- end }}
    env:
      {{- $notebooks := $values.notebooks }}
      {{- range $name, $value := dict
        "LOG_LEVEL" $values.logLevel
        "CLUSTER_DOMAIN" $values.clusterDomain
        "NOTEBOOK_UID" (toJson $notebooks.uid | trimAll "\"")
        "DEFAULT_INIT_IMAGE" $notebooks.initImage
        "GIT_IMAGE" $notebooks.gitImage
        "S3FS_IMAGE" $notebooks.s3fsImage
        "S3_ENDPOINT" $notebooks.s3Endpoint
        "WATCH_NAMESPACES" (ternary "" (join "," $values.watchNamespaces) $isWebhook)
      }}
      {{- if $value }}
      - {name: {{ $name }}, value: {{ quote $value }}}
      {{- end }}
      {{- end }}
      {{- if eq $tls "self" }}
      - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      {{- end }}
    ports:
      {{- /* Knative reads a port's name as its protocol. */}}
      - {name: {{ ternary "http1" "http" $onKnative }}, containerPort: 8080}
      {{- if $servesTls }}
      - {name: https, containerPort: 9443}
      {{- end }}
    {{- if $onKnative }}
    {{- /* With no period, Knative probes a cold start as fast as it can. */}}
    readinessProbe: {httpGet: {path: /readyz}}
    livenessProbe: {httpGet: {path: /healthz}, timeoutSeconds: 5, failureThreshold: 6}
    {{- else }}
    readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 3}
    livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
    {{- if $isWebhook }}
    {{- /* New connections keep arriving until every node has dropped this endpoint. */}}
    lifecycle: {preStop: {sleep: {seconds: 5}}}
    {{- end }}
    {{- end }}
    resources: {{ toJson (index . 2) }}
    {{- /* No uid: the image has one, and OpenShift assigns its own. */}}
    securityContext:
      runAsNonRoot: true
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      seccompProfile: {type: RuntimeDefault}
{{- if or $hasPolicy (eq $tls "secret") }}
    volumeMounts:
      {{- if $hasPolicy }}
      - {name: policy, mountPath: /etc/marimo-serverless/policy, readOnly: true}
      {{- end }}
      {{- if eq $tls "secret" }}
      - {name: tls, mountPath: /etc/marimo-serverless/tls, readOnly: true}
      {{- end }}
volumes:
  {{- if $hasPolicy }}
  - {name: policy, configMap: {name: marimo-serverless-policy}}
  {{- end }}
  {{- if eq $tls "secret" }}
  - {name: tls, secret: {secretName: {{ $values.webhook.tlsSecret | default "marimo-serverless-webhook-tls" | quote }}}}
  {{- end }}
{{- end }}
{{- end }}

{{/* New policies start new Pods, so that broken ones fail the upgrade and not some later restart. */}}
{{- define "podMetadata" -}}
{{- $policies := (index . 0).Values.policies }}{{ $command := index . 1 -}}
labels:
  {{- include "selector" $command | nindent 2 }}
{{- if and $policies (eq $command "webhook") }}
annotations:
  marimo.io/policy-hash: {{ toJson $policies | sha256sum | quote }}
{{- end }}
{{- end }}

{{/* A Deployment and its Service. Takes the root, the command, its resources, and replicas or nil. */}}
{{- define "deployment" -}}
{{- $root := index . 0 }}{{ $command := index . 1 }}{{ $replicas := index . 3 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" (list $root $command) | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" $replicas) }}
  replicas: {{ $replicas }}
  {{- end }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels:
      {{- include "selector" $command | nindent 6 }}
  template:
    metadata:
      {{- include "podMetadata" . | nindent 6 }}
    spec:
      {{- include "pod" (slice . 0 3) | nindent 6 }}
      {{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with index $root.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if eq $command "webhook" }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "selector" $command | nindent 14 }}
        {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "metadata" (list $root $command) | nindent 2 }}
spec:
  selector:
    {{- include "selector" $command | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if and (eq $command "webhook") (not $root.Values.webhook.url) }}
    - {name: https, port: 443, targetPort: https}
    {{- end }}
{{- end }}
