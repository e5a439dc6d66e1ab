# shellcheck shell=bash
# Installs PostgreSQL and Temporal. The tests of the fleet start their own servers, on loopback.
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || { apt-get update -qq && apt-get install -y -qq postgresql; }
command -v openssl >/dev/null || { apt-get update -qq && apt-get install -y -qq openssl; }
[[ -d target/temporal ]] || micromamba create -q -y -p "$PWD/target/temporal" -c conda-forge temporalio-cli

# The folder of PostgreSQL's programs, and Temporal's command.
SUBCONTRACT_POSTGRES=$(dirname "$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1)")
export SUBCONTRACT_POSTGRES SUBCONTRACT_TEMPORAL=$PWD/target/temporal/bin/temporal

# Runs a command with SUBCONTRACT_TEST_STORE set to a throwaway server, which moves its tests to PostgreSQL.
on_postgres() (
    folder=$(mktemp -d)
    as_owner=()
    if ((EUID == 0)); then
        chown nobody "$folder"
        as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    fi
    server() { (cd "$folder" && "${as_owner[@]}" "$SUBCONTRACT_POSTGRES/$1" -D data "${@:2}" >/dev/null); }
    trap 'server pg_ctl stop -m immediate; rm -rf "$folder"' EXIT
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    server initdb --no-sync --auth=trust --username=test --encoding=UTF8
    server pg_ctl start -l log -o "-p $port -h 127.0.0.1 -k '' -c fsync=off -c max_connections=300"
    SUBCONTRACT_TEST_STORE=postgres://test@127.0.0.1:$port/postgres "$@"
)
