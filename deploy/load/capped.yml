# Laid over docker-compose.yml, so that the workers are what limits a batch.
services:
  worker:
    cpus: ${WORKER_CPUS:-0.03}
    # A check runs inside the container, and would use up much of so small a share.
    healthcheck: { interval: 1h, start_period: 1s }
