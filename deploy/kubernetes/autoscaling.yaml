# Needs KEDA and the Prometheus operator. Prometheus scrapes both coordinators, so scaling outlives either.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: coordinator
spec:
  selector:
    matchLabels: { app: longshore-coordinator }
  podMetricsEndpoints:
    - port: https
      scheme: https
      interval: 10s
      authorization:
        credentials: { name: cluster, key: LONGSHORE_TOKEN }
      tlsConfig:
        # Pods are dialled by address. Every certificate from `longshore certs` holds this name.
        serverName: localhost
        ca:
          secret: { name: tls, key: ca.pem }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 1
  # With 2 slots each, 10 fill a source's default `max_connections`.
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A batch's work all appears at once.
        scaleUp:
          policies: [{ type: Pods, value: 10, periodSeconds: 15 }]
        scaleDown:
          stabilizationWindowSeconds: 120
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # Waiting ranges alone would fall to 0 while every worker is still busy.
        query: max(longshore_ranges_waiting{namespace="longshore"} + longshore_ranges_running{namespace="longshore"})
        # Ranges for each worker.
        threshold: "4"
        # With no coordinator to be scraped, keep the workers that there are.
        ignoreNullValues: "false"
