# promtool test rules deploy/alerts_test.yaml
# Each alert is silent at first, and then fires.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="retaind", instance="a"}', values: 0x30 }
      - { series: 'up{job="retaind", instance="b"}', values: 1x10 0x20 }
    alert_rule_test:
      - { alertname: RetaindAbsent, eval_time: 10m }
      - alertname: RetaindAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker answers. Events wait in NATS.

  - interval: 1m
    input_series:
      - { series: 'retaind_dependency_up{job="retaind", server="nats", instance="a"}', values: 0x30 }
      - { series: 'retaind_dependency_up{job="retaind", server="nats", instance="b"}', values: 1x10 0x20 }
    alert_rule_test:
      - { alertname: RetaindDependencyDown, eval_time: 10m }
      - alertname: RetaindDependencyDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, server: nats, severity: critical }
            exp_annotations:
              summary: No worker reaches nats.

  - interval: 1m
    input_series:
      - { series: 'retaind_dependency_up{job="retaind", server="nats", instance="a"}', values: 1x30 }
      - { series: 'retaind_dependency_up{job="retaind", server="nats", instance="b"}', values: 1x5 0 1x10 0 1 0 1 0 1 0 1 0 1 0 1 }
    alert_rule_test:
      - { alertname: RetaindWorkerCutOff, eval_time: 12m }
      - alertname: RetaindWorkerCutOff
        eval_time: 28m
        exp_alerts:
          - exp_labels: { job: retaind, server: nats, instance: b, severity: warning }
            exp_annotations:
              summary: b keeps losing nats. Check the network between them.

  - interval: 1m
    input_series:
      - { series: 'retaind_stalled{job="retaind", cause="read_only"}', values: 0x10 1x5 0x15 }
      - { series: 'retaind_stalled{job="retaind", cause="intake_stuck"}', values: 0x20 1x10 }
    alert_rule_test:
      - { alertname: RetaindPostgresReadOnly, eval_time: 10m }
      - alertname: RetaindPostgresReadOnly
        eval_time: 13m
        exp_alerts:
          - exp_labels: { job: retaind, severity: critical }
            exp_annotations:
              summary: Postgres is read-only. Events wait in NATS until DATABASE_URL leads to a primary.
      - { alertname: RetaindIntakeStalled, eval_time: 20m }
      - alertname: RetaindIntakeStalled
        eval_time: 28m
        exp_alerts:
          - exp_labels: { job: retaind, severity: critical }
            exp_annotations:
              summary: Messages wait in NATS, and none is being stored.

  - interval: 1m
    input_series:
      - { series: 'retaind_backlog_messages{job="retaind"}', values: 9x30 }
      - { series: 'retaind_intake_events_total{job="retaind", result="stored"}', values: 0+1x10 10x20 }
    alert_rule_test:
      - { alertname: RetaindIntakeStalled, eval_time: 10m }
      - alertname: RetaindIntakeStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: retaind, severity: critical }
            exp_annotations:
              summary: Messages wait in NATS, and none is being stored.

  - interval: 1m
    input_series:
      - { series: 'retaind_model_state{job="retaind", state="misconfigured"}', values: 0x10 1x20 }
    alert_rule_test:
      - { alertname: RetaindModelMisconfigured, eval_time: 10m }
      - alertname: RetaindModelMisconfigured
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: retaind, severity: critical }
            exp_annotations:
              summary: The provider refuses the key, the credit or the model. See `retaind status`.

  - interval: 1m
    input_series:
      - { series: 'retaind_model_state{job="retaind", state="unavailable"}', values: 1x30 }
    alert_rule_test:
      - { alertname: RetaindModelUnavailable, eval_time: 10m }
      - alertname: RetaindModelUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: The model is down. Work is held, and resumes by itself.

  - interval: 1m
    input_series:
      - { series: 'retaind_tokens_today{job="retaind"}', values: 0+10x10 }
      - { series: 'retaind_daily_token_budget{job="retaind"}', values: 100x10 }
      - { series: 'retaind_tokens_today{job="unlimited"}', values: 500x10 }
      - { series: 'retaind_daily_token_budget{job="unlimited"}', values: 0x10 }
    alert_rule_test:
      - { alertname: RetaindBudgetNearlySpent, eval_time: 8m }
      - alertname: RetaindBudgetNearlySpent
        eval_time: 9m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: Over 80% of today's tokens are used.

  - interval: 1m
    input_series:
      - { series: 'retaind_model_state{job="retaind", state="over_budget"}', values: 0x10 1x20 }
    alert_rule_test:
      - { alertname: RetaindBudgetSpent, eval_time: 10m }
      - alertname: RetaindBudgetSpent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: critical }
            exp_annotations:
              summary: Work is held until midnight UTC, or until the fleet's daily_tokens is raised.

  - interval: 1m
    input_series:
      - { series: 'retaind_oldest_pending_event_seconds{job="retaind"}', values: 0+60x90 }
    alert_rule_test:
      - { alertname: RetaindEventsWaiting, eval_time: 60m }
      - alertname: RetaindEventsWaiting
        eval_time: 70m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: An event has waited over an hour for extraction.

  - interval: 1m
    input_series:
      - { series: 'retaind_events{job="retaind", state="gave_up"}', values: 3x70 4x20 }
    alert_rule_test:
      - { alertname: RetaindWorkGivenUp, eval_time: 70m }
      - alertname: RetaindWorkGivenUp
        eval_time: 80m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: Extraction gave up on events in the last hour. See /v1/failures.

  - interval: 1m
    input_series:
      - { series: 'retaind_operations{job="retaind", state="failed"}', values: 0x10 1x20 }
    alert_rule_test:
      - { alertname: RetaindOperationsFailed, eval_time: 10m }
      - alertname: RetaindOperationsFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: An operation failed for good, and waits for `retaind wake`.

  - interval: 1m
    input_series:
      - { series: 'retaind_failed_tasks{job="retaind", kind="webhook"}', values: 0x10 1x20 }
    alert_rule_test:
      - { alertname: RetaindWebhooksFailed, eval_time: 10m }
      - alertname: RetaindWebhooksFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: Webhooks were given up. Send them again with `retaind replay --all --kind webhook`.

  - interval: 1m
    input_series:
      - { series: 'retaind_provider_failing_seconds{job="retaind", provider="main", state="failing"}', values: 0+60x30 }
      - { series: 'retaind_banks_over_allowance{job="retaind"}', values: 0x10 1x20 }
    alert_rule_test:
      - { alertname: RetaindProviderFailing, eval_time: 10m }
      - alertname: RetaindProviderFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, provider: main, severity: warning }
            exp_annotations:
              summary: Calls to main have failed for 15 minutes. See `retaind status`.
      - { alertname: RetaindBanksOverAllowance, eval_time: 10m }
      - alertname: RetaindBanksOverAllowance
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: A bank has used its allowance for failed calls. See /v1/operations?cause=over_allowance.

  - interval: 1m
    input_series:
      - { series: 'retaind_outbox_oldest_seconds{job="retaind"}', values: 1x10 60+60x20 }
    alert_rule_test:
      - { alertname: RetaindOutcomesWaiting, eval_time: 14m }
      - alertname: RetaindOutcomesWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: Outcomes have waited in Postgres for 5 minutes. If their stream is full, raise RETAIND_OUTCOMES_MAX_BYTES.

  - interval: 1m
    input_series:
      - { series: 'retaind_recoveries{job="retaind", result="complete"}', values: 0x10 1x20 }
      - { series: 'retaind_recoveries{job="retaind", result="lossy"}', values: 0x20 1x10 }
      - { series: 'retaind_keep_stored_seconds{job="retaind"}', values: 900x10 0x20 }
    alert_rule_test:
      - { alertname: RetaindPostgresWentBack, eval_time: 10m }
      - alertname: RetaindPostgresWentBack
        eval_time: 11m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: Postgres went back in time in the last day, and all that it lost is back. See `retaind status`.
      - { alertname: RetaindChangesLost, eval_time: 20m }
      - alertname: RetaindChangesLost
        eval_time: 21m
        exp_alerts:
          - exp_labels: { job: retaind, severity: critical }
            exp_annotations:
              summary: Postgres went back in time, and not all that it lost could be brought back. See `retaind status`.
      - { alertname: RetaindFailoverWouldLose, eval_time: 12m }
      - alertname: RetaindFailoverWouldLose
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: NATS keeps less than a minute of stored changes. See the workers' logs, and RETAIND_STORED_MAX_BYTES.

  - interval: 1m
    input_series:
      - { series: 'retaind_intake_held_seconds{job="retaind", instance="a"}', values: 0x30 }
      - { series: 'retaind_intake_held_seconds{job="retaind", instance="b"}', values: 0+60x30 }
    alert_rule_test:
      - { alertname: RetaindBankStuck, eval_time: 9m }
      - alertname: RetaindBankStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: { job: retaind, severity: warning }
            exp_annotations:
              summary: A bank's messages have waited 10 minutes for a replace or a lock in Postgres.
