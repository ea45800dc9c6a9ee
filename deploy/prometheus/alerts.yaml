# Alerts on the endpoint that GCS_SERVER_METRICS_PORT opens, scraped as the job `lean-gcs`.
# Each names its page of docs/runbook.md.
groups:
  - name: lean-gcs
    rules:
      - alert: LeanGcsDown
        expr: up{job="lean-gcs"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The control store does not answer. Ray's nodes give up after a minute.
          runbook: the-head-died
      - alert: LeanGcsRestarted
        expr: increase(lean_gcs_restarts_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: The server was restarted. gcs_server.out says why.
          runbook: the-head-died
      - alert: LeanGcsNearBudget
        expr: lean_gcs_resident_bytes / lean_gcs_budget_bytes > 0.65
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the budget is in use. Work is refused from 75%."
          runbook: the-budget-is-full
      - alert: LeanGcsRefusingWork
        expr: lean_gcs_refusing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The server refuses the new work of large jobs.
          runbook: the-budget-is-full
      - alert: LeanGcsJobHoldsMuch
        expr: lean_gcs_job_ram_bytes / ignoring(job_id) group_left lean_gcs_budget_bytes > 0.4
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} holds {{ $value | humanizePercentage }} of the budget."
          runbook: a-job-misbehaves
      - alert: LeanGcsQuotaReached
        expr: lean_gcs_quota_used >= lean_gcs_quota_limit > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.scope }} {{ $labels.name }} is at its quota of {{ $labels.of }}."
          runbook: a-job-misbehaves
      - alert: LeanGcsDiskFull
        expr: lean_gcs_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: The store's disk is full. History is given up, and new work is refused.
          runbook: a-job-misbehaves
      - alert: LeanGcsRedisUnreachable
        expr: lean_gcs_redis_reachable == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: Writes wait for Redis.
          runbook: redis-is-down
      - alert: LeanGcsSlow
        expr: rate(lean_gcs_loop_lag_seconds_sum[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The event loop is late for over half of the time. Run `gcs profile cpu`.
          runbook: a-job-misbehaves
      - alert: LeanGcsNoLeader
        expr: max without (instance, pod) (lean_gcs_leader) == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: No head leads. Ray's nodes give up after a minute.
          runbook: the-leader-changed-or-there-is-none
      - alert: LeanGcsFailover
        expr: changes(lean_gcs_epoch[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: Another head has taken over.
          runbook: the-leader-changed-or-there-is-none
      - alert: LeanGcsNoStandby
        expr: lean_gcs_standbys == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The leader has no standby.
          runbook: the-leader-changed-or-there-is-none
      - alert: LeanGcsStandbyLags
        expr: lean_gcs_standby_lag_seconds > 10
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A standby's copy is {{ $value | humanizeDuration }} old."
          runbook: the-leader-changed-or-there-is-none
