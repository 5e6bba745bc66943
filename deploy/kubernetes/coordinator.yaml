# Gives each coordinator the name that it advertises through etcd.
apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  clusterIP: None
  # A coordinator can win the election before its first probe.
  publishNotReadyAddresses: true
  selector: { app: longshore-coordinator }
  ports:
    - { name: grpc, port: 7420 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: coordinator
spec:
  serviceName: coordinator
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: longshore-coordinator }
  template:
    metadata:
      labels: { app: longshore-coordinator }
    spec:
      automountServiceAccountToken: false
      # On SIGTERM the leader resigns, and the standby takes over its batch.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: longshore-coordinator }
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: coordinator
          image: longshore
          args:
            - coordinator
            - --etcd=$(ETCD_URLS)
            - --listen=0.0.0.0:7420
            - --advertise=https://$(POD).coordinator.$(NAMESPACE).svc:7420
            - --http=0.0.0.0:7421
            - --tls-cert=/tls/cert.pem
            - --tls-key=/tls/key.pem
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: cluster }
            - secretRef: { name: databases }
          ports:
            - { name: grpc, containerPort: 7420 }
            - { name: https, containerPort: 7421 }
          livenessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /readyz }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
            - { name: project, mountPath: /project, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: tls, defaultMode: 0440 }
        - name: project
          configMap: { name: project }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coordinator
spec:
  minAvailable: 1
  selector:
    matchLabels: { app: longshore-coordinator }
