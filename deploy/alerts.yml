groups:
  - name: penstock
    rules:
      # A dead host reports nothing, so no other rule sees it. This one remembers a processor
      # for a day: silence it for that long after you remove or rename one.
      - alert: PenstockNoHosts
        expr: >-
          group by (job, processor) (last_over_time(penstock_ready[1d]))
          unless group by (job, processor) (penstock_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No host reports {{ $labels.processor }} any more"
          description: "Every host of its group is down, or cannot be scraped."
      - alert: PenstockNotReady
        expr: penstock_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.processor }} is not running"
          description: "See `penstock status` for the cause."
      # A paused processor is ready, and stays paused through restarts.
      - alert: PenstockPausedLong
        expr: max by (job, processor) (penstock_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.processor }} has been paused for an hour"
          description: "See `penstock status` for who paused it, and why."
      - alert: PenstockRecordsBlocked
        expr: sum without (topic, partition) (penstock_blocked_records) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.processor }} has records that wait for an operator"
          description: "See `penstock blocked`."
      - alert: PenstockPartitionStuck
        expr: max without (topic, partition) (penstock_oldest_unfinished_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.processor }} has held a record for over 15 minutes"
          description: "See `penstock blocked`."
      - alert: PenstockFallingBehind
        expr: >-
          sum without (topic, partition) (penstock_lag_records) > 10000
          and sum without (topic, partition) (deriv(penstock_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.processor }} keeps growing"
          description: "Raise `concurrency`, or add hosts."
      - alert: PenstockDeadLetters
        expr: increase(penstock_dead_letters_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.processor }} has dead-lettered records"
          description: "See `penstock dlq list`."
      - alert: PenstockCommitsFailing
        expr: rate(penstock_commit_errors_total[5m]) > 0 and rate(penstock_commits_total[5m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.processor }} cannot commit"
          description: "See the host's log."
      - alert: PenstockOutputsFailing
        expr: rate(penstock_produce_errors_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.processor }} cannot produce"
          description: "See `penstock blocked` for the error."
      - alert: PenstockRebalancingOften
        expr: increase(penstock_rebalances_total[15m]) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The group of {{ $labels.processor }} keeps rebalancing"
          description: "Look for a host that restarts or is cut off."
      - alert: PenstockOffsetsReset
        expr: increase(penstock_offset_resets_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "An offset of {{ $labels.processor }} was no longer in the log"
          description: "The host's log names the records that were passed over."
      - alert: PenstockLogTruncated
        expr: increase(penstock_log_truncations_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A partition's log was cut back under {{ $labels.processor }}"
          description: "Kafka lost records, as in an unclean election. See the host's log."
      - alert: PenstockPartitionsStopped
        expr: penstock_stopped_partitions > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.processor }} cannot use the state or the database for some partitions"
          description: "See `penstock status` for the cause and the remedy."
      - alert: PenstockTimersLate
        expr: penstock_timer_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Timers of {{ $labels.processor }} are late"
          description: "Look for a backlog, a restore or a blocked key in that partition."
      - alert: PenstockBreakerOpen
        expr: penstock_breaker_open == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The breaker of {{ $labels.processor }} is open"
          description: "See `penstock blocked` for what its calls fail with."
      - alert: PenstockCanaryFailed
        expr: penstock_canary_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "A canary of {{ $labels.processor }} rolled itself back"
          description: "See `penstock status`."
      - alert: PenstockReloadRefused
        expr: penstock_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A host refuses its configuration, and would not start with it"
          description: "See `penstock status`."
      - alert: PenstockFleetTrouble
        expr: penstock_fleet_trouble == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A host cannot rely on its fleet's topics"
          description: "Deploys and pauses may not reach it, and new hosts may not start. See `penstock status` on that host."
      - alert: PenstockBehindFleet
        expr: penstock_fleet_behind == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A host cannot take up its fleet's version of {{ $labels.processor }}"
          description: "It runs an older version, or none. See `penstock status` for the cause."
      - alert: PenstockFleetMessagesIgnored
        expr: increase(penstock_fleet_messages_ignored_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A host has ignored messages in its fleet's topics"
          description: "A host has another token or a wrong clock, or someone else writes there. See `penstock status`."
