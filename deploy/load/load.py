"""Times the first load of 1,000 tables on Docker Compose, with ever more workers. `./dev load` runs this."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
READY_SECONDS = 120


def run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr}./dev load: `{' '.join(command)}` failed")
    return done.stdout


def compose(*arguments: str, stdin: str = "") -> str:
    files = ["--file", str(HERE.parents[1] / "docker-compose.yml"), "--file", str(HERE / "capped.yml")]
    project = ["--project-name", f"longshore-load-{os.getpid()}"]
    return run(*os.environ["COMPOSE"].split(), *files, *project, *arguments, stdin=stdin)


def psql(service: str, sql: str, *options: str) -> str:
    command = ["psql", "-XAtq", "--username", "postgres", "--set", "ON_ERROR_STOP=1", *options]
    return compose("exec", "-T", service, *command, stdin=sql)


def fingerprints(service: str, schema: str) -> set[str]:
    sql = (HERE / "fingerprint.sql").read_text()
    return set(psql(service, sql, "--dbname", service, "--set", f"schema={schema}").splitlines())


def scale(workers: int) -> None:
    """Returns once every worker is in touch with the leader."""
    compose("up", "--detach", "--no-deps", "--scale", f"worker={workers}", "worker")
    deadline = time.monotonic() + READY_SECONDS
    for container in compose("ps", "--quiet", "worker").split():
        probe = ["docker", "exec", container, "longshore", "health", "http://127.0.0.1:7421/readyz"]
        while subprocess.run(probe, capture_output=True, check=False).returncode:
            if time.monotonic() > deadline:
                sys.exit(f"{compose('logs', 'worker')}./dev load: a worker was not ready after {READY_SECONDS} s")
            time.sleep(0.5)


def load(expected: set[str]) -> dict[str, float]:
    """Loads an empty warehouse, checks it, and returns the batch's seconds by phase."""
    psql("warehouse", "drop database warehouse with (force); create database warehouse;")
    seconds: dict[str, float] = json.loads(compose("run", "--rm", "--no-deps", "-T", "batch", "--json"))["seconds"]
    if wrong := sorted({line.split("|")[0] for line in expected ^ fingerprints("warehouse", "estate")}):
        sys.exit(f"./dev load: {len(wrong)} staged tables differ from the source, among them {', '.join(wrong[:5])}")
    return seconds


def measure(counts: list[int], cpus: float) -> None:
    print("Starting the cluster and filling the source", file=sys.stderr)
    compose("up", "--detach", "--scale", f"worker={counts[0]}")
    expected = fingerprints("source", "public")
    rows = [int(line.split("|")[1]) for line in expected]
    print(f"\n{len(rows):,} tables of {min(rows):,} to {max(rows):,} rows, {sum(rows):,} in all.")
    print(f"Each worker is capped to {cpus} of a core.\n")
    print("| Workers | Stage (s) | Rows a second | Speed-up | Whole batch (s) | Tables equal to the source |")
    print("|--------:|----------:|--------------:|---------:|----------------:|---------------------------:|")
    stages = []
    for workers in counts:
        scale(workers)
        seconds = load(expected)
        stages.append(stage := seconds["stage"])
        print(
            f"| {workers:7} | {stage:9.1f} | {sum(rows) / stage:13,.0f} | {stages[0] / stage:8.2f} "
            f"| {seconds['total']:15.1f} | {len(expected):26,} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser("./dev load", description="Times a first load of 1,000 tables on Compose.")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8], metavar="N", help="default: 1 2 4 8")
    parser.add_argument("--cpus", type=float, default=0.03, help="each worker's share of a core; default: %(default)s")
    options = parser.parse_args()
    if min(options.workers) < 1 or not options.cpus >= 0.01:
        parser.error("a batch needs 1 worker or more, and Docker's smallest share of a core is 0.01")

    # Without a number, a port is any that is free, so a cluster that is already up is left alone.
    os.environ.update(LONGSHORE_PROJECT=str(HERE), WORKER_CPUS=str(options.cpus), SOURCE_PORT="", WAREHOUSE_PORT="")
    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        measure(options.workers, options.cpus)
    finally:
        compose("--profile", "batch", "down", "--volumes", "--remove-orphans", "--timeout", "0")


if __name__ == "__main__":
    main()
