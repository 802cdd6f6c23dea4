rule_files: [../deploy/alerts.yml]
tests:
  # Every alert about one host fires for the sick one, and none for the healthy one.
  - interval: 1m
    input_series:
      - {series: 'penstock_ready{instance="sick",processor="p"}', values: 0x40}
      - {series: 'penstock_ready{instance="healthy",processor="p"}', values: 1x40}
      - {series: 'penstock_blocked_records{instance="sick",processor="p",topic="t",partition="0"}', values: 1x40}
      - {series: 'penstock_blocked_records{instance="healthy",processor="p",topic="t",partition="0"}', values: 0x40}
      - {series: 'penstock_oldest_unfinished_age_seconds{instance="sick",processor="p",topic="t",partition="0"}', values: 0+60x40}
      - {series: 'penstock_oldest_unfinished_age_seconds{instance="healthy",processor="p",topic="t",partition="0"}', values: 3x40}
      - {series: 'penstock_lag_records{instance="sick",processor="p",topic="t",partition="0"}', values: 20000+100x40}
      - {series: 'penstock_lag_records{instance="healthy",processor="p",topic="t",partition="0"}', values: 90000-100x40}
      - {series: 'penstock_dead_letters_total{instance="sick",processor="p"}', values: 0+1x40}
      - {series: 'penstock_dead_letters_total{instance="healthy",processor="p"}', values: 7x40}
      - {series: 'penstock_produce_errors_total{instance="sick",processor="p"}', values: 0+1x40}
      - {series: 'penstock_produce_errors_total{instance="healthy",processor="p"}', values: 7x40}
      - {series: 'penstock_rebalances_total{instance="sick",processor="p"}', values: 0+5x40}
      - {series: 'penstock_rebalances_total{instance="healthy",processor="p"}', values: 2x40}
      - {series: 'penstock_offset_resets_total{instance="sick",processor="p"}', values: 0x20 1x20}
      - {series: 'penstock_offset_resets_total{instance="healthy",processor="p"}', values: 0x40}
      - {series: 'penstock_log_truncations_total{instance="sick",processor="p"}', values: 0x20 1x20}
      - {series: 'penstock_log_truncations_total{instance="healthy",processor="p"}', values: 1x40}
      - {series: 'penstock_canary_failed{instance="sick",processor="p"}', values: 1x40}
      - {series: 'penstock_canary_failed{instance="healthy",processor="p"}', values: 0x40}
      - {series: 'penstock_reload_failed{instance="sick"}', values: 1x40}
      - {series: 'penstock_reload_failed{instance="healthy"}', values: 0x40}
      - {series: 'penstock_commit_errors_total{instance="sick",processor="p"}', values: 0+1x40}
      - {series: 'penstock_commit_errors_total{instance="healthy",processor="p"}', values: 0+1x40}
      - {series: 'penstock_commits_total{instance="sick",processor="p"}', values: 5x40}
      - {series: 'penstock_commits_total{instance="healthy",processor="p"}', values: 0+9x40}
      - {series: 'penstock_breaker_open{instance="sick",processor="p"}', values: 1x40}
      - {series: 'penstock_breaker_open{instance="healthy",processor="p"}', values: 0x33 1x7}
      - {series: 'penstock_stopped_partitions{instance="sick",processor="p"}', values: 1x40}
      - {series: 'penstock_stopped_partitions{instance="healthy",processor="p"}', values: 0x34 1x6}
      - {series: 'penstock_timer_lag_seconds{instance="sick",processor="p"}', values: 0+60x40}
      - {series: 'penstock_timer_lag_seconds{instance="healthy",processor="p"}', values: 1x40}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{instance="sick"}', value: 15}
  # Only a processor that has lost all its hosts, and for longer than a restart, has none.
  - interval: 1m
    input_series:
      - {series: 'penstock_ready{job="j",instance="a",processor="dead"}', values: 1x5 stale}
      - {series: 'penstock_ready{job="j",instance="b",processor="dead"}', values: 1x9 stale}
      - {series: 'penstock_ready{job="other",instance="c",processor="dead"}', values: 1x130}
      - {series: 'penstock_ready{job="j",instance="a",processor="halved"}', values: 1x5 stale}
      - {series: 'penstock_ready{job="j",instance="d",processor="halved"}', values: 1x130}
      - {series: 'penstock_ready{job="j",instance="e",processor="replaced"}', values: 1x9 stale}
      - {series: 'penstock_ready{job="j",instance="f",processor="replaced"}', values: _x13 1x117}
    promql_expr_test:
      - expr: count by (alertname, job, processor) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (alertname, job, processor) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: &dead
          - {labels: '{alertname="PenstockNoHosts",job="j",processor="dead"}', value: 1}
      - expr: count by (alertname, job, processor) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: *dead
  # A pause counts once for all hosts, and its hour goes on when they are replaced.
  - interval: 1m
    input_series:
      - {series: 'penstock_paused{job="j",instance="a",processor="forgotten"}', values: 1x30 stale}
      - {series: 'penstock_paused{job="j",instance="b",processor="forgotten"}', values: _x29 1x50}
      - {series: 'penstock_paused{job="j",instance="c",processor="forgotten"}', values: _x35 1x44}
      - {series: 'penstock_paused{job="j",instance="d",processor="resumed"}', values: 1x50 0x30}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 59m
        exp_samples: []
      - expr: count by (alertname, processor) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="PenstockPausedLong",processor="forgotten"}', value: 1}
  # Each alert about a fleet fires for its own cause, and none for trouble that is brief or long past.
  - interval: 1m
    input_series:
      - {series: 'penstock_fleet_trouble{instance="cut-off"}', values: 0x20 1x20}
      - {series: 'penstock_fleet_trouble{instance="healthy"}', values: 0x32 1x3 0x4}
      - {series: 'penstock_fleet_behind{instance="behind",processor="p"}', values: 0x20 1x20}
      - {series: 'penstock_fleet_behind{instance="healthy",processor="p"}', values: 0x32 1x3 0x4}
      - {series: 'penstock_fleet_messages_ignored_total{instance="ignoring"}', values: 0x20 1x20}
      - {series: 'penstock_fleet_messages_ignored_total{instance="healthy"}', values: 0 3x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="PenstockFleetTrouble",instance="cut-off"}', value: 1}
          - {labels: '{alertname="PenstockBehindFleet",instance="behind"}', value: 1}
          - {labels: '{alertname="PenstockFleetMessagesIgnored",instance="ignoring"}', value: 1}
