# Without `replicas`, which autoscaling.yaml sets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app: longshore-worker }
  template:
    metadata:
      labels: { app: longshore-worker }
    spec:
      automountServiceAccountToken: false
      # On SIGTERM a worker finishes the ranges in hand. Any that outlast this are read again by another.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: longshore
          args: [worker, --etcd=$(ETCD_URLS), --slots=2, "--http=127.0.0.1:7421"]
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: cluster }
          # Probed from inside, on loopback, so that a worker needs no private key.
          livenessProbe:
            exec: { command: [longshore, health, "http://127.0.0.1:7421/healthz"] }
            timeoutSeconds: 10
          readinessProbe:
            exec: { command: [longshore, health, "http://127.0.0.1:7421/readyz"] }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 25%
  # With no leader no worker is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: longshore-worker }
