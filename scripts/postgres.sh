#!/usr/bin/env bash
# A throwaway PostgreSQL server on loopback, for tests and benchmarks. It demands TLS and a password.
#
#   scripts/postgres.sh start | stop | crash (and come back) | backup | restore (that, on a new timeline) | url | ca
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
port=${MILLPOND_POSTGRES_PORT:-15432}
dir=${TMPDIR:-/tmp}/millpond-postgres-$port
password=open-sesame
# Debian keeps the server's programs off the path.
PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)

# PostgreSQL refuses to run as root.
as_owner() {
    if ((EUID == 0)); then (cd "$dir" && runuser -u postgres -- "$@"); else "$@"; fi
}

control() {
    as_owner pg_ctl --pgdata "$dir/data" --log "$dir/server.log" --wait --silent "$@"
}

create() {
    mkdir "$dir"
    "$scripts/certificates.sh" "$dir"
    echo "$password" >"$dir/password"
    if ((EUID == 0)); then chown -R postgres "$dir"; fi
    as_owner initdb --pgdata "$dir/data" --username millpond --pwfile "$dir/password" --encoding UTF8 --locale C \
        --auth scram-sha-256 --no-sync >/dev/null
    echo "hostssl all all 127.0.0.1/32 scram-sha-256" >"$dir/data/pg_hba.conf"
    cat >>"$dir/data/postgresql.conf" <<CONFIG
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
wal_level = logical
max_replication_slots = 40
max_wal_senders = 40
ssl = on
ssl_cert_file = '$dir/server.crt'
ssl_key_file = '$dir/server.key'
CONFIG
}

stop() {
    if [[ -d $dir/data ]] && control status >/dev/null; then control stop --mode immediate; fi
    rm -rf "$dir"
}

backup() {
    control stop --mode fast
    cp -a "$dir/data" "$dir/backup"
    control start
}

restore() {
    control stop --mode immediate
    rm -rf "$dir/data"
    mv "$dir/backup" "$dir/data"
    as_owner touch "$dir/data/standby.signal"
    control start
    as_owner pg_ctl --pgdata "$dir/data" --wait --silent promote
}

case ${1:-} in
    start) stop; create; control start ;;
    stop) stop ;;
    crash) control restart --mode immediate ;;
    backup) backup ;;
    restore) restore ;;
    url) echo "postgres://millpond:$password@localhost:$port/postgres" ;;
    ca) echo "$dir/ca.crt" ;;
    *) echo "usage: $0 start | stop | crash | backup | restore | url | ca" >&2 && exit 2 ;;
esac
