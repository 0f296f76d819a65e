# Prometheus rules. `job` is the Service's name, as a ServiceMonitor sets it.
# Take the first group, and those named after your `trigger` and `webhook.platform`.
groups:
  - name: marimo-serverless-always
    rules:
      - alert: MarimoCertificateExpiring
        expr: min(marimo_serverless_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The webhook's certificate expires within a week and is not being renewed.}
      - alert: MarimoAdmissionErrors
        expr: sum(rate(marimo_serverless_admissions_total{result="error"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The webhook is refusing notebooks because of an internal error.}
      - alert: MarimoPolicyNotLoaded
        expr: max(marimo_serverless_policy_broken) > 0
        labels: {severity: warning}
        annotations: {summary: The policy file is broken. Until it is fixed no new webhook Pod can start.}
      - alert: MarimoReconcileErrors
        expr: >-
          sum(rate(marimo_serverless_reconciles_total{result="error"}[10m]))
          / sum(rate(marimo_serverless_reconciles_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: More than a tenth of reconciles fail.}
      - alert: MarimoQueueStuck
        expr: min_over_time(marimo_serverless_queue_depth[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The reconciler's queue does not empty.}
      - alert: MarimoApiErrors
        expr: >-
          sum by (job) (rate(marimo_serverless_api_requests_total{code=~"0|401|429|5.."}[10m]))
          / sum by (job) (rate(marimo_serverless_api_requests_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: More than a tenth of requests to the API server fail.}
      - alert: MarimoNotebooksFailed
        expr: max(marimo_serverless_notebooks{phase="Failed"}) > 0
        for: 1h
        labels: {severity: info}
        annotations: {summary: Notebooks have been in the phase Failed for an hour.}
  - name: marimo-serverless-deployment
    rules:
      - alert: MarimoWebhookDown
        expr: absent(up{job="marimo-serverless-webhook"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No notebook can be created or changed.}
  - name: marimo-serverless-watch
    rules:
      - alert: MarimoReconcilerDown
        expr: absent(up{job="marimo-serverless-reconciler"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Changes to notebooks are not carried out.}
  - name: marimo-serverless-keda
    rules:
      - alert: MarimoBacklogDown
        expr: absent(up{job="marimo-serverless-backlog"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: KEDA cannot wake the reconciler.}
