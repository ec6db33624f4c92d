# A Prometheus rule file, which the chart wraps in a PrometheusRule. Its tests are in e2e/monitoring/.
groups:
  - name: aedile
    rules:
      - alert: AedileLedgerDown
        expr: absent(aedile_ledger_entries_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No ledger is open, so no model is called and no tool runs.
          runbook: Read the log of the pod aedile-ledger-0, and check its volume or its database.
      - alert: AedileCommitsFailing
        expr: sum(rate(aedile_ledger_failed_commits_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The ledger cannot commit, so runs wait.
          runbook: Free or grow the ledger's volume, or bring PostgreSQL back.
      - alert: AedileLogDiverged
        expr: max(aedile_ledger_diverged_logs) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A log does not extend its checkpoint, and takes no entry.
          runbook: Run `aedile verify`. After a restore, run `aedile ledger recover`; otherwise treat it as tampering.
      - alert: AedileCheckpointsStale
        expr: sum(rate(aedile_ledger_failed_anchorings_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: New checkpoints are not kept outside the database.
          runbook: Check that the ConfigMap aedile-checkpoints exists and that the ledger reaches the API server.
      - alert: AedileErasureFailing
        expr: sum(rate(aedile_ledger_failed_sweeps_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Payloads past their retention are not erased.
          runbook: Read the ledger's log for the cause; erasing needs free space.
      - alert: AedileCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(aedile_ledger_commit_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Commits take over half a second, and every step waits for one.
          runbook: Give the ledger more CPU or a faster volume.
      - alert: AedileRunsHeld
        expr: max by (org) (aedile_ledger_held_runs) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Runs of {{ $labels.org }} are held until a person resumes them.
          runbook: "`aedile runs -A --phase Held` gives the reasons. Mend the cause, then `aedile resume` or `aedile cancel` each."
      - alert: AedileQueueStuck
        expr: max(aedile_ledger_runs{phase="Pending"}) > 0 and sum(rate(aedile_ledger_claims_total[5m])) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Runs are pending and no node takes any.
          runbook: "`aedile status` lists the nodes; `kubectl get policies` says why a pool is not ready."
      - alert: AedileSubstrateDown
        expr: max by (substrate) (aedile_substrate_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node can use the substrate {{ $labels.substrate }}.
          runbook: "`kubectl describe substrate NAME` gives the cause, or how far the model has loaded."
      - alert: AedileModelCallsFailing
        expr: |-
          sum by (substrate) (rate(aedile_model_calls_total{outcome=~"unreachable|timeout|overloaded"}[5m]))
          > 0.2 * sum by (substrate) (rate(aedile_model_calls_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the calls to {{ $labels.substrate }} fail.
          runbook: "`aedile logs RUN` has the server's words. If it is overloaded, add servers or lower maxConcurrent."
      - alert: AedileGatewayFailing
        expr: |-
          sum(rate(aedile_gateway_requests_total{code=~"5.."}[5m]))
          > 0.05 * sum(rate(aedile_gateway_requests_total[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the gateway's requests fail.
          runbook: The Models dashboard shows which substrate is down; `aedile why STEP` explains one request.
      - alert: AedileOperatorDown
        expr: absent(aedile_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No operator leads. Runs go on, and changed resources take no effect.
          runbook: Read the log of the Deployment aedile-operator.
      - alert: AedileReconcileFailing
        expr: sum by (controller) (rate(aedile_operator_pass_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing.
          runbook: The operator's log names the request that is refused.
      - alert: AedilePolicyNotReady
        expr: max(aedile_operator_objects{kind="Policy", ready="false"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A Policy is not Ready, and an invalid one holds every run that it selects.
          runbook: "`kubectl get policies.aedile.dev` names it, and `kubectl describe` the field."
