#!/bin/sh
# Adds a random value to .env for each secret that the compose files need and it lacks.
# A topology, if given, is noted there too, so that every later compose command uses its files.
set -eu
umask 077
touch .env
for name in UPPERHAND_ADMIN_KEY UPPERHAND_CLIENT_KEY UPPERHAND_BROWSER_KEY REDIS_PASSWORD; do
  grep -q "^\(export \)\{0,1\}$name=" .env && continue
  [ -z "$(tail -c 1 .env)" ] || echo >>.env
  echo "export $name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')" >>.env
  echo "Generated $name in .env"
done

[ $# -gt 0 ] || exit 0
files=docker-compose.yml
if [ "$1" != single ]; then
  [ -f "deploy/compose.$1.yml" ] || { echo "TOPOLOGY is cluster, sentinel or single." >&2; exit 1; }
  files=$files:deploy/compose.$1.yml
fi
others=$(grep -v '^\(export \)\{0,1\}COMPOSE_FILE=' .env)
printf '%s\nCOMPOSE_FILE=%s\n' "$others" "$files" >.env
