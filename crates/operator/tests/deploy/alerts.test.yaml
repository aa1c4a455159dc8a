# For `promtool test rules`. Each case lists every alert that fires at that time.
rule_files: [../../../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy operator with a standby, and a short failure
    interval: 1m
    input_series:
      - {series: 'plimsoll_leader{job="a", pod="1"}', values: 1x20 stale}
      - {series: 'plimsoll_leader{job="a", pod="2"}', values: 0x22 1x200}
      - {series: 'plimsoll_condition{name="a", condition="Available"}', values: 1x200}
      - {series: 'plimsoll_condition{name="a", condition="Degraded"}', values: 0x5 1x20 0x200}
      - {series: 'plimsoll_condition{name="a", condition="Progressing"}', values: 1x20 0x200}
      - {series: 'cluster_operator_conditions{name="version", condition="Failing"}', values: 0x200}
      - {series: 'cluster_operator_conditions{name="version", condition="ReleaseAccepted"}', values: 1x200}
      - {series: 'plimsoll_api_requests_total{job="a", code="200"}', values: 0+2x200}
      - {series: 'plimsoll_api_requests_total{job="a", code="404"}', values: 0+9x200}
      - {series: 'plimsoll_api_requests_total{job="a", code="500"}', values: 0+1x200}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}

  - name: one operator vanishes, and another never leads
    interval: 1m
    input_series:
      - {series: 'plimsoll_leader{job="gone"}', values: 1x5 stale}
      - {series: 'plimsoll_leader{job="standby"}', values: 0x200}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="PlimsollOperatorAbsent", job="gone"}', value: 1}
          - {labels: '{alertname="PlimsollOperatorAbsent", job="standby"}', value: 1}

  - name: a failure outlasts a change of its reason
    interval: 1m
    input_series:
      - {series: 'plimsoll_condition{namespace="n", name="a", condition="Degraded", reason="WebFailed"}', values: 1x20 stale}
      - {series: 'plimsoll_condition{namespace="n", name="a", condition="Degraded", reason="ConfigFailed"}', values: _x21 1x20}
    alert_rule_test:
      - {alertname: PlimsollDegraded, eval_time: 29m}
      - alertname: PlimsollDegraded
        eval_time: 31m
        exp_alerts:
          - exp_labels: {namespace: "n", name: a, severity: warning}
            exp_annotations:
              summary: A task of a keeps failing.
              description: Run `plimsoll status` for the task and the cause.

  - name: everything else goes wrong
    interval: 1m
    input_series:
      - {series: 'plimsoll_condition{name="a", condition="Available"}', values: 0x200}
      - {series: 'plimsoll_condition{name="a", condition="Progressing"}', values: 1x200}
      - {series: 'cluster_operator_conditions{name="version", condition="Failing"}', values: 1x200}
      - {series: 'cluster_operator_conditions{name="version", condition="ReleaseAccepted"}', values: 0x200}
      - {series: 'plimsoll_api_requests_total{job="a", code="200"}', values: 0+2x200}
      - {series: 'plimsoll_api_requests_total{job="a", code="403"}', values: 0+2x200}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="PlimsollUnavailable"}', value: 1}
          - {labels: '{alertname="PlimsollRolloutSlow"}', value: 1}
          - {labels: '{alertname="PlimsollReleaseFailing"}', value: 1}
          - {labels: '{alertname="PlimsollReleaseNotAccepted"}', value: 1}
          - {labels: '{alertname="PlimsollRequestsFailing"}', value: 1}
