# Prometheus alert rules for allot. They expect one scrape job for each cluster.
groups:
  - name: allot
    rules:
      - alert: AllotDown
        # Only nodes seen in the last day, whatever their job is named.
        expr: up == 0 and on (job, instance) max_over_time(allot_node_info[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: AllotClusterDown
        expr: max by (job) (up) == 0 and on (job) max_over_time(allot_node_info[1d])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} answers scrapes."

      - alert: AllotNoLeader
        expr: allot_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows no leader, and takes no writes."

      - alert: AllotNoFailureTolerance
        # A single voter never had any.
        expr: max by (job) (allot_failures_tolerated and allot_voters > 1) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} loses its quorum if one more voter fails."

      - alert: AllotMemberUnhealthy
        expr: max by (job, member) (allot_member_healthy == 0 and on (job, instance) allot_is_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader finds {{ $labels.member }} unreachable or behind."

      - alert: AllotMemberLagging
        expr: min by (job, member) (allot_member_lag_entries) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} is over 1000 log entries behind."

      - alert: AllotFrequentElections
        expr: max by (job) (increase(allot_elections_total[15m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader. Check the disks, the network and --timing."

      - alert: AllotStateNearBudget
        # The largest tenant is refused at 0.8. A budget that the memory does not suit counts as the one that it does.
        expr: >-
          max by (job) (allot_state_bytes{part="records"}) > 0.7 * min by (job) (allot_state_budget_bytes > 0)
          or max by (job) (allot_state_bytes{part="records"}) > 0.7 * min by (job) (allot_state_suited_budget_bytes > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The records of {{ $labels.job }} are near its memory budget. See allot tenant list, or add memory."

      - alert: AllotDiskShort
        expr: allot_disk_short == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is short of disk space, and takes no writes that add."

      - alert: AllotSlowDisk
        expr: histogram_quantile(0.99, rate(allot_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the disk writes of {{ $labels.instance }} take more than 100 ms."

      - alert: AllotCallsFailing
        expr: |
          sum by (job, instance) (rate(allot_calls_total{code=~"unavailable|internal"}[5m]))
            / sum by (job, instance) (rate(allot_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 5% of its calls."

      - alert: AllotAllocationPaused
        expr: max by (job) (allot_allocation_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} picks no addresses. Register what is in use, then run allot cluster resume."

      - alert: AllotSubnetNearlyFull
        expr: max by (job, tenant, space, subnet) (allot_subnet_usage_ratio) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Subnet {{ $labels.subnet }} is over 90% full."

      # A node that has no forecast reports NaN, which min passes over. A region keeps little spare room, and gets more when it asks.
      - alert: AllotFillingUp
        expr: min by (job, tenant, space, kind, name, family) (allot_capacity_exhaustion_seconds{kind!="region"}) < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At its present rate, {{ $labels.kind }} {{ $labels.name }} is full within 14 days."

      - alert: AllotRegionSilent
        # One that has never reported has 0.
        expr: time() - max by (job, tenant, space, name) (allot_region_last_contact_timestamp_seconds > 0) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Region {{ $labels.name }} has stopped reporting, and may be living on its spare room. See allot region list."

      - alert: AllotSilentRegionRunningOut
        expr: >-
          min by (job, tenant, space, name, family) (allot_capacity_exhaustion_seconds{kind="region"}) < 6 * 3600
          and on (job, tenant, space, name)
          time() - max by (job, tenant, space, name) (allot_region_last_contact_timestamp_seconds > 0) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Region {{ $labels.name }} has stopped reporting, and at its last pace runs out of {{ $labels.family }} within 6 hours."

      - alert: AllotBackupFailing
        expr: increase(allot_backup_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A backup on {{ $labels.instance }} failed. Its log says why."

      - alert: AllotBackupOverdue
        expr: time() - allot_backup_last_success_timestamp_seconds > 2 * allot_backup_interval_seconds
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has made no up-to-date backup for two intervals."

      - alert: AllotArchiveBehind
        expr: allot_archive_lag_seconds > 10 unless allot_archive_refused == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The archive of {{ $labels.instance }} is behind, so a restore from it would lose writes. Its log says why."

      - alert: AllotArchiveRefused
        expr: allot_archive_refused == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} archives nothing, since its archive is another cluster's. Give it another."

      - alert: AllotCertificateExpiring
        expr: allot_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} ends within 30 days."

      - alert: AllotCertificateNearlyExpired
        expr: allot_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} ends within 7 days."

      - alert: AllotCredentialsReloadFailing
        expr: allot_credentials_reload_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a bad credentials file, and would not start again. Its log says which."
