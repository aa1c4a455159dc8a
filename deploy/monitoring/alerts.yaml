# Prometheus reads this file as it is. After a change, run `cargo xtask codegen` for monitoring.yaml.
# No rule keeps the label `reason`: a failure that changes its reason would start the wait again.
groups:
  - name: plimsoll
    rules:
      - alert: PlimsollOperatorAbsent
        expr: |
          max by (namespace, job) (max_over_time(plimsoll_leader[1d]))
          unless max by (namespace, job) (plimsoll_leader) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.job }} holds the lease, so its status is stale and nothing is repaired.
          description: Read the pods' state and logs in the namespace {{ $labels.namespace }}.
      - alert: PlimsollUnavailable
        expr: max by (namespace, name) (plimsoll_condition{condition="Available"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is not available."
          description: Run `plimsoll status` for the cause.
      - alert: PlimsollDegraded
        expr: max by (namespace, name) (plimsoll_condition{condition="Degraded"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A task of {{ $labels.name }} keeps failing.
          description: Run `plimsoll status` for the task and the cause.
      - alert: PlimsollRolloutSlow
        expr: max by (namespace, name) (plimsoll_condition{condition="Progressing"}) == 1
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.name }} has been rolling out for two hours."
          description: Run `plimsoll status` to see what it waits for.
      - alert: PlimsollReleaseFailing
        expr: max by (namespace) (cluster_operator_conditions{name="version", condition="Failing"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The release cannot be applied.
          description: Run `plimsoll status` for the manifest or operator that holds it up.
      - alert: PlimsollReleaseNotAccepted
        expr: max by (namespace) (cluster_operator_conditions{name="version", condition="ReleaseAccepted"}) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The requested update has not begun.
          description: Run `plimsoll status` to see why it was refused.
      # 404 and 409 are ordinary answers to an operator.
      - alert: PlimsollRequestsFailing
        expr: |
          sum by (namespace, job) (rate(plimsoll_api_requests_total{code=~"0|401|403|429|5.."}[10m]))
          / sum by (namespace, job) (rate(plimsoll_api_requests_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the requests of {{ $labels.job }} fail.
          description: Look at plimsoll_api_requests_total by code. 403 means that a right is missing.
