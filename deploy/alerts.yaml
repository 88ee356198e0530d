# Prometheus alert rules. docs/operations.md has the runbooks.
# They tell fleets apart by job. RetaindAbsent expects a job whose name starts with "retaind".
groups:
  - name: retaind
    rules:
      - alert: RetaindAbsent
        expr: absent(up{job=~"retaind.*"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker answers. Events wait in NATS.

      - alert: RetaindDependencyDown
        expr: max by (job, server) (retaind_dependency_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker reaches {{ $labels.server }}.

      - alert: RetaindWorkerCutOff
        # Also catches a link that keeps going silent, and is replaced each time.
        expr: avg_over_time(retaind_dependency_up[10m]) < 0.8 and on (job, server) max by (job, server) (retaind_dependency_up) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps losing {{ $labels.server }}. Check the network between them."

      - alert: RetaindPostgresReadOnly
        expr: max by (job) (retaind_stalled{cause="read_only"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Postgres is read-only. Events wait in NATS until DATABASE_URL leads to a primary.

      - alert: RetaindIntakeStalled
        expr: >-
          max by (job) (retaind_stalled{cause="intake_stuck"}) == 1 or
          max by (job) (retaind_backlog_messages) > 0 and sum by (job) (rate(retaind_intake_events_total[5m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Messages wait in NATS, and none is being stored.

      - alert: RetaindModelMisconfigured
        expr: max by (job) (retaind_model_state{state="misconfigured"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The provider refuses the key, the credit or the model. See `retaind status`.

      - alert: RetaindModelUnavailable
        expr: max by (job) (retaind_model_state{state="unavailable"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The model is down. Work is held, and resumes by itself.

      - alert: RetaindProviderFailing
        expr: max by (job, provider) (retaind_provider_failing_seconds) > 900
        labels: { severity: warning }
        annotations:
          summary: Calls to {{ $labels.provider }} have failed for 15 minutes. See `retaind status`.

      - alert: RetaindBanksOverAllowance
        expr: max by (job) (retaind_banks_over_allowance) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A bank has used its allowance for failed calls. See /v1/operations?cause=over_allowance.

      - alert: RetaindBudgetNearlySpent
        expr: max by (job) (retaind_tokens_today) / (max by (job) (retaind_daily_token_budget) > 0) > 0.8
        labels: { severity: warning }
        annotations:
          summary: Over 80% of today's tokens are used.

      - alert: RetaindBudgetSpent
        expr: max by (job) (retaind_model_state{state="over_budget"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Work is held until midnight UTC, or until the fleet's daily_tokens is raised.

      - alert: RetaindEventsWaiting
        # The gauge leaves out the banks that wait to batch, however long RETAIND_BATCH_WAIT is.
        expr: max by (job) (retaind_oldest_pending_event_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An event has waited over an hour for extraction.

      - alert: RetaindWorkGivenUp
        # A gauge, so that a replay which clears them ends the alert.
        expr: max by (job) (retaind_events{state="gave_up"}) > max by (job) (retaind_events{state="gave_up"} offset 1h)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Extraction gave up on events in the last hour. See /v1/failures.

      - alert: RetaindOperationsFailed
        expr: max by (job) (retaind_operations{state="failed"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An operation failed for good, and waits for `retaind wake`.

      - alert: RetaindWebhooksFailed
        expr: max by (job) (retaind_failed_tasks{kind="webhook"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Webhooks were given up. Send them again with `retaind replay --all --kind webhook`.

      - alert: RetaindOutcomesWaiting
        expr: max by (job) (retaind_outbox_oldest_seconds) > 300
        labels: { severity: warning }
        annotations:
          summary: Outcomes have waited in Postgres for 5 minutes. If their stream is full, raise RETAIND_OUTCOMES_MAX_BYTES.

      - alert: RetaindPostgresWentBack
        expr: max by (job) (retaind_recoveries{result="complete"}) > 0
        labels: { severity: warning }
        annotations:
          summary: Postgres went back in time in the last day, and all that it lost is back. See `retaind status`.

      - alert: RetaindChangesLost
        expr: max by (job) (retaind_recoveries{result="lossy"}) > 0
        labels: { severity: critical }
        annotations:
          summary: Postgres went back in time, and not all that it lost could be brought back. See `retaind status`.

      - alert: RetaindFailoverWouldLose
        expr: min by (job) (retaind_keep_stored_seconds) < 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: NATS keeps less than a minute of stored changes. See the workers' logs, and RETAIND_STORED_MAX_BYTES.

      - alert: RetaindBankStuck
        expr: max by (job) (retaind_intake_held_seconds) > 600
        labels: { severity: warning }
        annotations:
          summary: A bank's messages have waited 10 minutes for a replace or a lock in Postgres.
