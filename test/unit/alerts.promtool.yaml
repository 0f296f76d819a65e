rule_files: [../../manifests/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: healthy, with a replica down, a burst of work and a few conflicts
    interval: 1m
    input_series:
      - {series: 'up{job="marimo-serverless-webhook",pod="a"}', values: 1x90}
      - {series: 'up{job="marimo-serverless-webhook",pod="b"}', values: 0x90}
      - {series: 'up{job="marimo-serverless-reconciler"}', values: 1x90}
      - {series: 'up{job="marimo-serverless-backlog"}', values: 1x90}
      - {series: marimo_serverless_certificate_expiry_timestamp_seconds, values: 2592000x90}
      - {series: 'marimo_serverless_admissions_total{result="denied"}', values: 0+5x90}
      - {series: marimo_serverless_policy_broken, values: 0x90}
      - {series: 'marimo_serverless_reconciles_total{result="done"}', values: 0+100x90}
      - {series: 'marimo_serverless_reconciles_total{result="error"}', values: 0+1x90}
      - {series: marimo_serverless_queue_depth, values: 0x70 500x20}
      - {series: 'marimo_serverless_api_requests_total{job="a",code="200"}', values: 0+10x90}
      - {series: 'marimo_serverless_api_requests_total{job="a",code="409"}', values: 0+10x90}
      - {series: 'marimo_serverless_notebooks{phase="Failed"}', values: 0x60 1x30}
    promql_expr_test:
      - expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])'
        eval_time: 90m
        exp_samples: []
  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="marimo-serverless-webhook"}', values: 0x90}
      - {series: marimo_serverless_certificate_expiry_timestamp_seconds, values: 86400x90}
      - {series: 'marimo_serverless_admissions_total{result="error"}', values: 0+1x90}
      - {series: marimo_serverless_policy_broken, values: 0x10 1x80}
      - {series: 'marimo_serverless_reconciles_total{result="done"}', values: 0+4x90}
      - {series: 'marimo_serverless_reconciles_total{result="error"}', values: 0+1x90}
      - {series: marimo_serverless_queue_depth, values: 3x90}
      - {series: 'marimo_serverless_api_requests_total{job="a",code="200"}', values: 0+4x90}
      - {series: 'marimo_serverless_api_requests_total{job="a",code="0"}', values: 0+1x90}
      - {series: 'marimo_serverless_notebooks{phase="Failed"}', values: 1x90}
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="MarimoCertificateExpiring"}', value: 1}
          - {labels: '{alertname="MarimoAdmissionErrors"}', value: 1}
          - {labels: '{alertname="MarimoPolicyNotLoaded"}', value: 1}
          - {labels: '{alertname="MarimoReconcileErrors"}', value: 1}
          - {labels: '{alertname="MarimoQueueStuck"}', value: 1}
          - {labels: '{alertname="MarimoApiErrors"}', value: 1}
          - {labels: '{alertname="MarimoNotebooksFailed"}', value: 1}
          - {labels: '{alertname="MarimoWebhookDown"}', value: 1}
          - {labels: '{alertname="MarimoReconcilerDown"}', value: 1}
          - {labels: '{alertname="MarimoBacklogDown"}', value: 1}
