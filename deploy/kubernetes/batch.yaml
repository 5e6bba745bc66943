apiVersion: batch/v1
kind: CronJob
metadata:
  name: batch
spec:
  schedule: 0 2 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The leader has already retried whatever is worth retrying.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: batch
              image: longshore
              args: [run, --etcd=$(ETCD_URLS), --json]
              envFrom:
                - configMapRef: { name: settings }
                - secretRef: { name: cluster }
              resources:
                requests: { cpu: 10m, memory: 64Mi }
                limits: { memory: 256Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: tls, mountPath: /tls, readOnly: true }
          volumes:
            - name: tls
              secret:
                secretName: tls
                items: [{ key: ca.pem, path: ca.pem }]
