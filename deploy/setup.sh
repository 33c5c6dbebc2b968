#!/bin/sh
# The Makefile's set-up steps: `setup.sh venv`, `redis`, `wrk` or `luacheck`.
# Python and Redis come from conda-forge where they can: a distribution's may be too old.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }
fail() { echo "$*" >&2; exit 1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
link() { mkdir -p .tools/bin && ln -sf "$1" ".tools/bin/$2"; }

with_conda() {
  for conda in micromamba mamba conda; do
    has $conda || continue
    $conda create --yes --quiet --prefix "$1" --override-channels -c conda-forge "$2" && return 0
  done
  return 1
}

# py-rattler is conda's installer as a library, which pip can fetch for Python 3.10 or later.
with_rattler() {
  has python3 && can_make_venv python3 && python3 -m venv .tools/rattler &&
    .tools/rattler/bin/python -m pip install --quiet --disable-pip-version-check \
      --only-binary :all: 'py-rattler>=0.28,<1' &&
    .tools/rattler/bin/python deploy/conda_forge.py "$1" "$2"
}

# Installs a conda-forge package under .tools, which needs no root, and links one program from it.
from_conda_forge() {
  echo "Installing $1 from conda-forge into .tools"
  { with_conda "$PWD/.tools/$2" "$1" || with_rattler "$PWD/.tools/$2" "$1"; } >/dev/null &&
    link "../$2/bin/$2" "$2"
}

# Installs a system package, by its name for apt and by its name elsewhere.
from_system() {
  if has brew; then set -- brew install "$2"
  elif has apt-get; then as_root apt-get update -qq; set -- as_root apt-get install -y -qq "$1"
  elif has dnf; then set -- as_root dnf install -y -q "$2"
  elif has apk; then set -- as_root apk add -q "$2"
  elif has pacman; then set -- as_root pacman -S --noconfirm "$2"
  else return 1
  fi
  echo "Installing a system package: $*" >&2
  "$@" >/dev/null
}

redis_from_system() {
  if has brew || ! has apt-get; then from_system redis redis; return; fi
  as_root apt-get update -qq
  LC_ALL=C apt-cache policy redis-tools | grep -Eq 'Candidate: [0-9]+:([7-9]|[1-9][0-9])\.' &&
    # The package redis-server would start one. Its program is only a link to this one.
    from_system redis-tools redis && link "$(command -v redis-check-rdb)" redis-server
}

has_redis() {
  for server in redis-server valkey-server; do
    if has $server && $server --version | grep -Eq 'v=([7-9]|[1-9][0-9])\.'; then return 0; fi
  done
  return 1
}

find_python() {
  hash -r
  for python in python3 python3.14 python3.13 python3.12 python3.11; do
    if $python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then return 0; fi
  done
  return 1
}

can_make_venv() { $1 -c 'import ensurepip' 2>/dev/null || from_system "$1-venv" python3; }

case $1 in
  venv)
    has python3 || has micromamba || has mamba || has conda || from_system python3 python3 || true
    find_python || from_conda_forge python=3.13 python3 || true
    find_python || fail "Upperhand needs Python 3.11 or later. Install it, then run this again."
    can_make_venv $python
    echo "Creating a virtual environment in .venv"
    $python -m venv .venv
    ;;
  redis)
    has_redis || from_conda_forge 'redis-server>=7' redis-server || redis_from_system || true
    hash -r
    has_redis || fail "Install Redis 7.0 or later, or Valkey, and put its server on PATH."
    ;;
  wrk)
    has wrk || from_system wrk wrk || fail "Install wrk, and put it on PATH."
    ;;
  luacheck)
    has luacheck || from_system lua-check luacheck || fail "Install luacheck, and put it on PATH."
    ;;
esac
