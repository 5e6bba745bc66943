# promtool test rules rules.test.yml
rule_files: [rules.yml]
tests:
  - name: a good night with a standby raises nothing
    interval: 1m
    input_series:
      - { series: 'longshore_leader{instance="a"}', values: 1x20 }
      - { series: 'longshore_leader{instance="b"}', values: 0x20 }
      - { series: 'longshore_warehouse_up{instance="a"}', values: 1x20 }
      - { series: 'longshore_warehouse_up{instance="b"}', values: 0x20 }
      - { series: 'longshore_last_batch_failed{instance="a"}', values: 0x20 }
      - { series: 'longshore_ranges_waiting{instance="a"}', values: 9x20 }
      - { series: 'longshore_ranges_running{instance="a"}', values: 2x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }

  - name: a bad night raises each alert once
    interval: 1m
    input_series:
      - { series: 'longshore_last_batch_failed{instance="a"}', values: 1x20 }
      - { series: 'longshore_last_batch_failed{instance="b"}', values: 1x20 }
      - { series: 'longshore_batch_overdue{instance="a"}', values: 1x20 }
      - { series: 'longshore_warehouse_up{instance="a"}', values: 0x20 }
      - { series: 'longshore_project_valid{instance="a"}', values: 0x20 }
      - { series: 'longshore_ranges_waiting{instance="a"}', values: 9x20 }
      - { series: 'longshore_ranges_running{instance="a"}', values: 0x20 }
      - { series: 'longshore_alerts_undelivered_total{instance="a"}', values: 0x9 1x10 }
      - { series: 'longshore_rejected_rows{instance="a",model="dw.sales",check="positive"}', values: 3x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LongshoreBatchFailed"}', value: 1 }
          - { labels: '{alertname="LongshoreBatchOverdue"}', value: 1 }
          - { labels: '{alertname="LongshoreNoLeader"}', value: 1 }
          - { labels: '{alertname="LongshoreWarehouseUnreachable"}', value: 1 }
          - { labels: '{alertname="LongshoreProjectInvalid"}', value: 1 }
          - { labels: '{alertname="LongshoreRangesUnserved"}', value: 1 }
          - { labels: '{alertname="LongshoreAlertsUndelivered"}', value: 1 }
          - { labels: '{alertname="LongshoreRowsRejected"}', value: 1 }
