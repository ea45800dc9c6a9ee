# Run by `make test-alerts`.
rule_files: [alerts.yaml]
evaluation_interval: 15s
tests:
  - name: A healthy server raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="lean-gcs"}', values: 1+0x30}
      - {series: lean_gcs_restarts_total, values: 2+0x30}
      - {series: lean_gcs_resident_bytes, values: 60+0x30}
      - {series: lean_gcs_budget_bytes, values: 100+0x30}
      - {series: lean_gcs_refusing, values: 0+0x30}
      - {series: 'lean_gcs_job_ram_bytes{job_id="01000000"}', values: 30+0x30}
      - {series: 'lean_gcs_quota_used{of="actors"}', values: 9+0x30}
      - {series: 'lean_gcs_quota_limit{of="actors"}', values: 10+0x30}
      - {series: lean_gcs_disk_full, values: 0+0x30}
      - {series: lean_gcs_redis_reachable, values: 1+0x30}
      - {series: lean_gcs_loop_lag_seconds_sum, values: 0+1x30}
      - {series: 'lean_gcs_leader{instance="a"}', values: 1+0x30}
      - {series: 'lean_gcs_leader{instance="b"}', values: 0+0x30}
      - {series: lean_gcs_epoch, values: 7+0x30}
      - {series: lean_gcs_standbys, values: 1+0x30}
      - {series: lean_gcs_standby_lag_seconds, values: 0.3+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25m, exp_samples: []}
  - name: A server in every kind of trouble raises each alert
    interval: 1m
    input_series:
      - {series: 'up{job="lean-gcs"}', values: 0+0x30}
      - {series: lean_gcs_restarts_total, values: 0+1x30}
      - {series: lean_gcs_resident_bytes, values: 80+0x30}
      - {series: lean_gcs_budget_bytes, values: 100+0x30}
      - {series: lean_gcs_refusing, values: 1+0x30}
      - {series: 'lean_gcs_job_ram_bytes{job_id="01000000"}', values: 50+0x30}
      - {series: 'lean_gcs_quota_used{of="actors"}', values: 10+0x30}
      - {series: 'lean_gcs_quota_limit{of="actors"}', values: 10+0x30}
      - {series: lean_gcs_disk_full, values: 1+0x30}
      - {series: lean_gcs_redis_reachable, values: 0+0x30}
      - {series: lean_gcs_loop_lag_seconds_sum, values: 0+50x30}
      - {series: 'lean_gcs_leader{instance="a"}', values: 0+0x30}
      - {series: lean_gcs_epoch, values: 7+1x30}
      - {series: lean_gcs_standbys, values: 0+0x30}
      - {series: lean_gcs_standby_lag_seconds, values: 0+60x30}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 25m
        exp_samples: [{labels: "{}", value: 13}]
