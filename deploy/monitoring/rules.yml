# Every coordinator reports the same of batches, so those rules take the highest among them.
groups:
  - name: longshore
    rules:
      - alert: LongshoreBatchFailed
        expr: max without (instance, pod) (longshore_last_batch_failed) == 1
        labels: { severity: critical }
        annotations:
          summary: "The last batch failed"
          description: "`longshore status` and the console give its error and what to do."
      - alert: LongshoreBatchOverdue
        expr: max without (instance, pod) (longshore_batch_overdue) == 1
        labels: { severity: critical }
        annotations:
          summary: "No batch was published within `overdue_after`"
          description: "`longshore status` shows whether one has failed, is still running or never began."
      - alert: LongshoreNoLeader
        expr: max without (instance, pod) (longshore_leader) == 0 or absent(longshore_leader)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No coordinator leads"
          description: "Check the coordinators, and whether they can reach etcd."
      - alert: LongshoreWarehouseUnreachable
        expr: max without (instance, pod) (longshore_warehouse_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No coordinator can read the warehouse"
          description: "The console shows the error."
      - alert: LongshoreProjectInvalid
        expr: longshore_project_valid == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The project file cannot be read, so no batch can start"
          description: "`longshore check` shows the line."
      - alert: LongshoreRangesUnserved
        expr: longshore_ranges_waiting > 0 and longshore_ranges_running == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Ranges are waiting, and no worker takes them"
          description: "Start a worker, with the source's label if it has one."
      - alert: LongshoreAlertsUndelivered
        expr: increase(longshore_alerts_undelivered_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "An alert could not be sent"
          description: "`longshore alert test` shows why."
      - alert: LongshoreRowsRejected
        expr: max without (instance, pod) (longshore_rejected_rows) > 0
        labels: { severity: info }
        annotations:
          summary: "The check {{ $labels.check }} keeps rows out of {{ $labels.model }}"
          description: "They are in longshore.rejects, and load once they are mended."
