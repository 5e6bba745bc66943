# Set the image and etcd's address here, and make the secrets and the project as docs/deploy.md says.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: longshore
images:
  - name: longshore
    newName: registry.example/longshore
    newTag: 0.1.0
configMapGenerator:
  - name: settings
    literals:
      - ETCD_URLS=https://etcd.example:2379
      - LONGSHORE_ETCD_USER=longshore
      - LONGSHORE_TLS_CA=/tls/ca.pem
resources:
  - coordinator.yaml
  - worker.yaml
  - batch.yaml
  - autoscaling.yaml
