# Cases for "promtool test rules". In each, the alert is silent at first, and then
# fires for the series that deserve it and not for the others.
rule_files: [../../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'allot_state_bytes{job="a", part="records"}', values: 10 75x9}
      - {series: 'allot_state_budget_bytes{job="a"}', values: 100x10}
      - {series: 'allot_state_bytes{job="b", part="records"}', values: 75x10}
      - {series: 'allot_state_budget_bytes{job="b"}', values: 0x10}
      - {series: 'allot_disk_short{job="a", instance="n1"}', values: 0 1x9}
      - {series: 'allot_disk_short{job="a", instance="n2"}', values: 0x10}
    alert_rule_test:
      - {alertname: AllotStateNearBudget, eval_time: 3m}
      - {alertname: AllotDiskShort, eval_time: 1m}
      - alertname: AllotStateNearBudget
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: "The records of a are near its memory budget. See allot tenant list, or add memory."}
      - alertname: AllotDiskShort
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n1}
            exp_annotations: {summary: "n1 is short of disk space, and takes no writes that add."}

  - interval: 1m
    input_series:
      - {series: 'up{job="a", instance="n1"}', values: 1 0x9}
      - {series: 'allot_node_info{job="a", instance="n1"}', values: 1 stale}
      - {series: 'up{job="a", instance="n2"}', values: 1x9}
      - {series: 'allot_node_info{job="a", instance="n2"}', values: 1x9}
      - {series: 'up{job="other", instance="db"}', values: 0x9}
    alert_rule_test:
      - {alertname: AllotDown, eval_time: 2m}
      - alertname: AllotDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, instance: n1}
            exp_annotations: {summary: "n1 does not answer scrapes."}

  - interval: 1m
    input_series:
      - {series: 'up{job="a", instance="n1"}', values: 1 0x9}
      - {series: 'allot_node_info{job="a", instance="n1"}', values: 1 stale}
      - {series: 'up{job="a", instance="n2"}', values: 1 1 1 0x9}
      - {series: 'up{job="other", instance="db"}', values: 0x9}
    alert_rule_test:
      - {alertname: AllotClusterDown, eval_time: 3m}
      - alertname: AllotClusterDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: {summary: "No node of a answers scrapes."}

  - interval: 1m
    input_series:
      - {series: 'allot_has_leader{job="a", instance="n1"}', values: 1 0x9}
      - {series: 'allot_has_leader{job="a", instance="n2"}', values: 1 1 1 0 1x9}
    alert_rule_test:
      - {alertname: AllotNoLeader, eval_time: 1m}
      - alertname: AllotNoLeader
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n1}
            exp_annotations: {summary: "n1 knows no leader, and takes no writes."}

  - interval: 1m
    input_series:
      - {series: 'allot_failures_tolerated{job="a", instance="n1"}', values: 1 0x9}
      - {series: 'allot_voters{job="a", instance="n1"}', values: 3x9}
      - {series: 'allot_failures_tolerated{job="single", instance="n1"}', values: 0x9}
      - {series: 'allot_voters{job="single", instance="n1"}', values: 1x9}
      - {series: 'allot_failures_tolerated{job="sound", instance="n1"}', values: 1x9}
      - {series: 'allot_failures_tolerated{job="sound", instance="cut-off"}', values: -2 -2 -2 -2 -2 -2 -2}
      - {series: 'allot_voters{job="sound", instance="n1"}', values: 3x9}
      - {series: 'allot_voters{job="sound", instance="cut-off"}', values: 3x9}
    alert_rule_test:
      - {alertname: AllotNoFailureTolerance, eval_time: 5m}
      - alertname: AllotNoFailureTolerance
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: {summary: "a loses its quorum if one more voter fails."}

  - interval: 1m
    input_series:
      - {series: 'allot_is_leader{job="a", instance="n1"}', values: 1x9}
      - {series: 'allot_is_leader{job="a", instance="n3"}', values: 0x9}
      - {series: 'allot_member_healthy{job="a", instance="n1", member="n3"}', values: 0x9}
      - {series: 'allot_member_healthy{job="a", instance="n1", member="n2"}', values: 1x9}
      - {series: 'allot_member_healthy{job="a", instance="n3", member="n2"}', values: 0x9}
    alert_rule_test:
      - {alertname: AllotMemberUnhealthy, eval_time: 4m}
      - alertname: AllotMemberUnhealthy
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, member: n3}
            exp_annotations: {summary: "The leader finds n3 unreachable or behind."}

  - interval: 1m
    input_series:
      - {series: 'allot_member_lag_entries{job="a", instance="n1", member="n3"}', values: 2000x9}
      - {series: 'allot_member_lag_entries{job="a", instance="n1", member="n2"}', values: 900x9}
    alert_rule_test:
      - {alertname: AllotMemberLagging, eval_time: 4m}
      - alertname: AllotMemberLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, member: n3}
            exp_annotations: {summary: "n3 is over 1000 log entries behind."}

  - interval: 1m
    input_series:
      - {series: 'allot_elections_total{job="a", instance="n1"}', values: 0+1x20}
      - {series: 'allot_elections_total{job="upgraded", instance="n1"}', values: 0 1 2 3x20}
    alert_rule_test:
      - {alertname: AllotFrequentElections, eval_time: 8m}
      - alertname: AllotFrequentElections
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: "a keeps changing its leader. Check the disks, the network and --timing."}

  - interval: 1m
    input_series:
      - {series: 'allot_fsync_duration_seconds_bucket{job="a", instance="n1", le="0.1"}', values: 0+90x20}
      - {series: 'allot_fsync_duration_seconds_bucket{job="a", instance="n1", le="0.25"}', values: 0+100x20}
      - {series: 'allot_fsync_duration_seconds_bucket{job="a", instance="n1", le="+Inf"}', values: 0+100x20}
      - {series: 'allot_fsync_duration_seconds_bucket{job="a", instance="n2", le="0.1"}', values: 0+999x20}
      - {series: 'allot_fsync_duration_seconds_bucket{job="a", instance="n2", le="0.25"}', values: 0+1000x20}
      - {series: 'allot_fsync_duration_seconds_bucket{job="a", instance="n2", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - {alertname: AllotSlowDisk, eval_time: 9m}
      - alertname: AllotSlowDisk
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, instance: n1}
            exp_annotations: {summary: "Over 1% of the disk writes of n1 take more than 100 ms."}

  - interval: 1m
    input_series:
      - {series: 'allot_calls_total{job="a", instance="n1", code="ok"}', values: 0+90x20}
      - {series: 'allot_calls_total{job="a", instance="n1", code="unavailable"}', values: 0+10x20}
      - {series: 'allot_calls_total{job="a", instance="n2", code="not_found"}', values: 0+90x20}
      - {series: 'allot_calls_total{job="a", instance="n2", code="internal"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: AllotCallsFailing, eval_time: 9m}
      - alertname: AllotCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n1}
            exp_annotations: {summary: "n1 fails over 5% of its calls."}

  - interval: 1m
    input_series:
      - {series: 'allot_allocation_paused{job="a", instance="n1"}', values: 1x20}
      - {series: 'allot_allocation_paused{job="a", instance="n2"}', values: 1x20}
      - {series: 'allot_allocation_paused{job="resumed", instance="n1"}', values: 1x9 0x9}
    alert_rule_test:
      - {alertname: AllotAllocationPaused, eval_time: 14m}
      - alertname: AllotAllocationPaused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations: {summary: "a picks no addresses. Register what is in use, then run allot cluster resume."}

  - interval: 1m
    input_series:
      - {series: 'allot_subnet_usage_ratio{job="a", instance="n1", tenant="red", space="lab", subnet="web"}', values: 0.95x20}
      - {series: 'allot_subnet_usage_ratio{job="a", instance="n2", tenant="red", space="lab", subnet="web"}', values: 0.95x20}
      - {series: 'allot_subnet_usage_ratio{job="a", instance="n1", tenant="red", space="lab", subnet="db"}', values: 0.9x20}
    alert_rule_test:
      - {alertname: AllotSubnetNearlyFull, eval_time: 14m}
      - alertname: AllotSubnetNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, tenant: red, space: lab, subnet: web}
            exp_annotations: {summary: "Subnet web is over 90% full."}

  - interval: 5m
    input_series:
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", kind="block", name="ams", family="ipv4"}'
        values: 864000x14
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n2", tenant="red", space="lab", kind="block", name="ams", family="ipv4"}'
        values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", kind="block", name="slow", family="ipv4"}'
        values: 1300000x14
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", kind="block", name="young", family="ipv4"}'
        values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", kind="block", name="flat", family="ipv4"}'
        values: Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf
    alert_rule_test:
      - {alertname: AllotFillingUp, eval_time: 59m}
      - alertname: AllotFillingUp
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, tenant: red, space: lab, kind: block, name: ams, family: ipv4}
            exp_annotations: {summary: "At its present rate, block ams is full within 14 days."}

  - interval: 1m
    input_series:
      - {series: 'allot_region_last_contact_timestamp_seconds{job="a", instance="n1", tenant="red", space="lab", name="ams"}', values: 60x70}
      - {series: 'allot_region_last_contact_timestamp_seconds{job="a", instance="n1", tenant="red", space="lab", name="fra"}', values: 60x70}
      - {series: 'allot_region_last_contact_timestamp_seconds{job="a", instance="n1", tenant="red", space="lab", name="lon"}', values: 0+60x70}
      - {series: 'allot_region_last_contact_timestamp_seconds{job="a", instance="n2", tenant="red", space="lab", name="lon"}', values: 60x70}
      - {series: 'allot_region_last_contact_timestamp_seconds{job="a", instance="n1", tenant="red", space="lab", name="new"}', values: 0x70}
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", name="ams", kind="region", family="ipv4"}'
        values: 3600x70
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", name="fra", kind="region", family="ipv4"}'
        values: 86400x70
      - series: 'allot_capacity_exhaustion_seconds{job="a", instance="n1", tenant="red", space="lab", name="lon", kind="region", family="ipv4"}'
        values: 3600x70
    alert_rule_test:
      - {alertname: AllotRegionSilent, eval_time: 7m}
      - alertname: AllotRegionSilent
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, tenant: red, space: lab, name: ams}
            exp_annotations: {summary: "Region ams has stopped reporting, and may be living on its spare room. See allot region list."}
          - exp_labels: {severity: warning, job: a, tenant: red, space: lab, name: fra}
            exp_annotations: {summary: "Region fra has stopped reporting, and may be living on its spare room. See allot region list."}
      - alertname: AllotSilentRegionRunningOut
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, tenant: red, space: lab, name: ams, family: ipv4}
            exp_annotations: {summary: "Region ams has stopped reporting, and at its last pace runs out of ipv4 within 6 hours."}
      - {alertname: AllotFillingUp, eval_time: 65m}

  - interval: 1m
    input_series:
      - {series: 'allot_backup_failures_total{job="a", instance="n1"}', values: 0 0 0 1x9}
      - {series: 'allot_backup_failures_total{job="a", instance="n2"}', values: 4x9}
    alert_rule_test:
      - {alertname: AllotBackupFailing, eval_time: 2m}
      - alertname: AllotBackupFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, instance: n1}
            exp_annotations: {summary: "A backup on n1 failed. Its log says why."}

  - interval: 1m
    input_series:
      - {series: 'allot_backup_last_success_timestamp_seconds{job="a", instance="n1"}', values: 0x40}
      - {series: 'allot_backup_interval_seconds{job="a", instance="n1"}', values: 300x40}
      - {series: 'allot_backup_last_success_timestamp_seconds{job="a", instance="n2"}', values: 0+60x40}
      - {series: 'allot_backup_interval_seconds{job="a", instance="n2"}', values: 300x40}
    alert_rule_test:
      - {alertname: AllotBackupOverdue, eval_time: 24m}
      - alertname: AllotBackupOverdue
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n1}
            exp_annotations: {summary: "n1 has made no up-to-date backup for two intervals."}

  - interval: 1m
    input_series:
      # Dead, refused, and slow once.
      - {series: 'allot_archive_lag_seconds{job="a", instance="n1"}', values: 0+60x9}
      - {series: 'allot_archive_refused{job="a", instance="n1"}', values: 0x9}
      - {series: 'allot_archive_lag_seconds{job="a", instance="n2"}', values: 0+60x9}
      - {series: 'allot_archive_refused{job="a", instance="n2"}', values: 1x9}
      - {series: 'allot_archive_lag_seconds{job="a", instance="n3"}', values: 0.4 0.4 0.4 30 0.4x5}
      - {series: 'allot_archive_refused{job="a", instance="n3"}', values: 0x9}
    alert_rule_test:
      - {alertname: AllotArchiveBehind, eval_time: 1m}
      - alertname: AllotArchiveBehind
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n1}
            exp_annotations: {summary: "The archive of n1 is behind, so a restore from it would lose writes. Its log says why."}
      - alertname: AllotArchiveRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n2}
            exp_annotations: {summary: "n2 archives nothing, since its archive is another cluster's. Give it another."}

  - interval: 1m
    input_series:
      # Ten minutes more than 30 days, and than 7; and a certificate that is renewed in time.
      - {series: 'allot_certificate_expiry_timestamp_seconds{job="a", instance="n1", certificate="ca"}', values: 2592600x40}
      - {series: 'allot_certificate_expiry_timestamp_seconds{job="a", instance="n1", certificate="node"}', values: 605400x40}
      - {series: 'allot_certificate_expiry_timestamp_seconds{job="a", instance="n2", certificate="api"}', values: 86400x9 7776000x30}
    alert_rule_test:
      - {alertname: AllotCertificateExpiring, eval_time: 14m}
      - alertname: AllotCertificateExpiring
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, instance: n1, certificate: ca}
            exp_annotations: {summary: "The ca certificate of n1 ends within 30 days."}
          - exp_labels: {severity: warning, job: a, instance: n1, certificate: node}
            exp_annotations: {summary: "The node certificate of n1 ends within 30 days."}
      - {alertname: AllotCertificateNearlyExpired, eval_time: 24m}
      - alertname: AllotCertificateNearlyExpired
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, instance: n1, certificate: node}
            exp_annotations: {summary: "The node certificate of n1 ends within 7 days."}

  - interval: 1m
    input_series:
      - {series: 'allot_credentials_reload_failing{job="a", instance="n1"}', values: 1x20}
      - {series: 'allot_credentials_reload_failing{job="a", instance="n2"}', values: 1x2 0x17}
    alert_rule_test:
      - {alertname: AllotCredentialsReloadFailing, eval_time: 14m}
      - alertname: AllotCredentialsReloadFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, instance: n1}
            exp_annotations: {summary: "n1 has a bad credentials file, and would not start again. Its log says which."}
