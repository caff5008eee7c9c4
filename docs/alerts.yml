# Example rules for Prometheus: list this file under rule_files, and scrape /metrics
# as the job "tablefeed". Fit the limits to your schedules. api.md explains each metric.
groups:
  - name: tablefeed
    rules:
      - alert: TablefeedDown
        expr: up{job="tablefeed"} == 0 or absent(up{job="tablefeed"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "tablefeed does not answer. Its events wait in the database."

      - alert: TablefeedUnhealthy
        expr: tablefeed_healthy == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A task on {{ $labels.instance }} makes no progress; /healthz names it."

      - alert: TablefeedBehind
        expr: min by (job, task) (tablefeed_oldest_event_age_seconds) > 600 unless on (job, task) tablefeed_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.task }} has not caught up for {{ $value | humanizeDuration }}."

      - alert: TablefeedBacklogGrows
        expr: tablefeed_backlog_events > 10000 and deriv(tablefeed_backlog_events[15m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.task }} has {{ $value | humanize }} events waiting, and they come faster than they go."

      - alert: TablefeedRetrying
        expr: increase(tablefeed_retries_total[10m]) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.task }} keeps meeting errors; see tablefeed status."

      - alert: TablefeedDeadLetters
        expr: max by (job, task) (tablefeed_dead_letters) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.task }} has set events aside; see tablefeed dead-letters list."

      - alert: TablefeedNoLockHolder
        expr: max by (job, task) (tablefeed_lock_held) == 0 unless on (job, task) tablefeed_paused == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No instance runs {{ $labels.task }}."

      - alert: TablefeedLeftPaused
        expr: max by (job, task) (tablefeed_paused) == 1
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.task }} is still paused, and its events pile up."

      - alert: TablefeedReloadRefused
        expr: tablefeed_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The file on {{ $labels.instance }} is not in force, and may not survive a restart; run tablefeed check."
