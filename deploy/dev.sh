#!/usr/bin/env bash
# The part of ./dev that deals with deployments. It is sourced from there, and uses its functions.

need_compose() {
  if docker compose version &>/dev/null; then export COMPOSE="docker compose"; else export COMPOSE=docker-compose; fi
  have "${COMPOSE% *}" || apt_install "Docker Compose 1.29 or later" docker-compose
}

# Afterwards, $COMPOSE finds every image that docker-compose.yml names.
need_images() {
  have docker || apt_install Docker docker.io
  docker info >/dev/null || fail "cannot reach Docker's daemon. Start it, and check that this user may use it."
  need_compose
  if [[ ! ${STAND_INS-} ]] && $COMPOSE pull --quiet etcd warehouse 2>/dev/null; then
    $COMPOSE build secrets >&2
  else
    echo "./dev: using stand-in images from Debian's packages, since none was pulled" >&2
    need_stand_ins
  fi
}

need_stand_ins() {
  local base=longshore-stand-in/debian
  export ETCD_IMAGE=longshore-stand-in/etcd POSTGRES_IMAGE=longshore-stand-in/postgres
  export LONGSHORE_IMAGE=longshore-stand-in/longshore
  docker image inspect $base &>/dev/null || import_debian $base
  # On the host's network, apt reaches whatever mirror the host does.
  local build=(docker build --quiet --network host --build-arg "BASE_IMAGE=$base")
  "${build[@]}" --target etcd --tag $ETCD_IMAGE deploy/stand-ins >/dev/null
  "${build[@]}" --target postgres --tag $POSTGRES_IMAGE deploy/stand-ins >/dev/null

  need_rust; need_protoc
  cargo build --release --locked --package longshore --features etcd
  local target=${CARGO_TARGET_DIR:-target}
  install -D --target-directory "$target/image/deploy/bin" deploy/bin/entrypoint
  strip -o "$target/image/deploy/bin/longshore" "$target/release/longshore"
  "${build[@]}" --file deploy/Dockerfile --target runtime --tag $LONGSHORE_IMAGE "$target/image" >/dev/null
}

# This system's own release, so that a binary built here finds the C library that it was linked with.
import_debian() (
  have debootstrap || apt_install debootstrap debootstrap
  suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016
  mirror_of_suite() { apt-get indextargets --format '$(REPO_URI)' "Codename: $suite" 'Label: Debian' | sed -n 1p; }
  [[ $(mirror_of_suite) ]] || as_root apt-get update -qq
  mirror=$(mirror_of_suite)
  [[ $mirror ]] || fail "stand-in images can be built only on Debian. Set ETCD_IMAGE and POSTGRES_IMAGE to images" \
    "that can be pulled."
  # /tmp may forbid the programs and devices that debootstrap needs.
  root=$(mktemp -d -p /var/tmp)
  trap 'as_root rm -rf --one-file-system "$root"' EXIT
  echo "./dev: building a Debian image, which is done once" >&2
  as_root debootstrap --variant=minbase --include=ca-certificates "$suite" "$root/debian" "$mirror" >/dev/null
  as_root tar -C "$root/debian" -cf "$root/debian.tar" --exclude '*.deb' --exclude './usr/share/locale/*' .
  docker import "$root/debian.tar" "$1" >/dev/null
)

# lint_deployments VIRTUALENV
lint_deployments() (
  need_compose
  $COMPOSE --file docker-compose.yml --file deploy/load/capped.yml config --quiet

  [[ -x $1/bin/kubernetes-validate ]] ||
    "$1/bin/pip" install --quiet --disable-pip-version-check 'kubernetes-validate==1.37.*'
  # It has no schemas for the other two files, whose kinds are not built into Kubernetes.
  git ls-files -z --cached --others --exclude-standard deploy/kubernetes ':!*/autoscaling.yaml' ':!*/kustomization.yaml' |
    xargs -0 "$1/bin/kubernetes-validate" --strict --quiet

  [[ $OSTYPE == linux* ]] || { echo "./dev: the systemd units can be checked only on Linux" >&2; return; }
  have systemd-analyze || apt_install systemd-analyze systemd
  units=$(mktemp -d)
  trap 'rm -r "$units"' EXIT
  cp deploy/systemd/longshore-* "$units"
  # The check wants the program to be installed, and by default lets a misspelt key pass with a warning.
  sed -i 's|/usr/local/bin/longshore|/bin/true|' "$units"/*
  systemd-analyze verify --recursive-errors=no "$units"/*
)
