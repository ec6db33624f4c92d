# For `promtool test rules`. Each fault begins after 20 minutes: the alert is quiet before, and fires later.
rule_files: [../../charts/aedile/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_entries_total', values: 1x20 stale}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileLedgerDown"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileLedgerDown", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_failed_commits_total', values: 0x20 1+1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileCommitsFailing"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileCommitsFailing", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_diverged_logs', values: 0x20 1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileLogDiverged"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileLogDiverged", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_failed_anchorings_total', values: 0x20 1+1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileCheckpointsStale"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileCheckpointsStale", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_failed_sweeps_total', values: 0x20 1+1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileErasureFailing"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileErasureFailing", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_commit_seconds_bucket{le="0.256"}', values: 0+9x20 180x30}
      - {series: 'aedile_ledger_commit_seconds_bucket{le="1.024"}', values: 0+9x51}
      - {series: 'aedile_ledger_commit_seconds_bucket{le="+Inf"}', values: 0+9x51}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileCommitsSlow"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileCommitsSlow", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_held_runs{org="legal"}', values: _x20 3x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileRunsHeld"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileRunsHeld", alertstate="firing", org="legal"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_ledger_runs{phase="Pending"}', values: 5x51}
      - {series: 'aedile_ledger_claims_total', values: 0+1x20 20x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileQueueStuck"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileQueueStuck", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_substrate_up{substrate="local",pod="a"}', values: 0x51}
      - {series: 'aedile_substrate_up{substrate="local",pod="b"}', values: 1x20 0x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileSubstrateDown"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileSubstrateDown", alertstate="firing", substrate="local"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_model_calls_total{substrate="eu",outcome="ok"}', values: 0+9x51}
      - {series: 'aedile_model_calls_total{substrate="eu",outcome="timeout"}', values: 0+1x20 29+9x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileModelCallsFailing"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileModelCallsFailing", alertstate="firing", substrate="eu"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_gateway_requests_total{code="200"}', values: 0+9x51}
      - {series: 'aedile_gateway_requests_total{code="503"}', values: 0x20 3+3x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileGatewayFailing"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileGatewayFailing", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_operator_leader', values: 1x20 0x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileOperatorDown"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileOperatorDown", alertstate="firing"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_operator_pass_failures_total{controller="pool"}', values: 0x20 1+1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedileReconcileFailing"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedileReconcileFailing", alertstate="firing", controller="pool"})
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'aedile_operator_objects{kind="Policy",ready="false"}', values: 0x20 1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: 'ALERTS{alertname="AedilePolicyNotReady"}'}
      - eval_time: 45m
        expr: count(ALERTS{alertname="AedilePolicyNotReady", alertstate="firing"})
        exp_samples: [{value: 1}]
