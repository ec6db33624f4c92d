#!/usr/bin/env bash
# A throwaway PostgreSQL for tests and benchmarks.
#
#   postgres.sh                     install it
#   postgres.sh serve [ADDRESS]     install it, start one (on 127.0.0.1 by default), and print its URL and then
#                                   the path of its CA's certificate. TLS is on offer. Each line of input is a
#                                   command, answered by `done`: `crash` or `start`. The end of input removes it.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

POSTGRES=$CACHE/postgres

make_postgres() { conda_install "$POSTGRES" postgresql=18; }

# PostgreSQL does not run as root, and no other user may enter root's home. So root runs it as `nobody`, in a
# mount namespace of its own where that home holds nothing but the installation.
run() {
  if ((EUID == 0)); then
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'mount --bind "$0" install; mount -t tmpfs -o mode=755 tmpfs "$HOME"
      umask 022; mkdir -p "$0"; mount --bind install "$0"; exec "$@"' "$POSTGRES" \
      setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$POSTGRES/bin/$1" "${@:2}"
  else
    "$POSTGRES/bin/$1" "${@:2}"
  fi </dev/null >>tools.log 2>&1
}

control() { run pg_ctl --pgdata data --log server.log --timeout 300 "$@"; }

certificate() {
  "$POSTGRES/bin/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 \
    -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}" 2>>tools.log
}

remove() {
  control --mode immediate stop || true
  rm -rf "$WORK"
}

serve() {
  local address=$1 port password command
  WORK=$(mktemp -d)
  trap remove EXIT
  cd "$WORK"
  port=$(python3 -c 'import socket, sys; print(socket.create_server((sys.argv[1], 0)).getsockname()[1])' "$address")
  password=$("$POSTGRES/bin/openssl" rand -hex 16)
  mkdir install
  echo "$password" >password
  certificate ca
  certificate server -CA ca.crt -CAkey ca.key -addext "subjectAltName=IP:$address" -addext basicConstraints=CA:FALSE
  if ((EUID == 0)); then chown -R nobody .; fi

  # One round of hashing, or every connection of an unoptimised build would spend a second on its password.
  run initdb --pgdata data --username aedile --pwfile password --auth scram-sha-256 --no-sync --no-locale \
    --encoding UTF8 --set scram_iterations=1 --set max_connections=200 --set unix_socket_directories= \
    --set "listen_addresses=$address" --set "port=$port" \
    --set ssl=on --set "ssl_cert_file=$WORK/server.crt" --set "ssl_key_file=$WORK/server.key" || die "$(<tools.log)"
  echo "host all all all scram-sha-256" >data/pg_hba.conf
  control start || die "$(cat tools.log server.log)"
  echo "postgres://aedile:$password@$address:$port/postgres"
  echo "$WORK/ca.crt"

  while read -r command; do
    case $command in
      crash) control --mode immediate stop ;;
      start) control start ;;
      *) die "unknown command: $command" ;;
    esac || die "$(cat tools.log server.log)"
    echo "done"
  done
}

check_prerequisites
cached postgres make_postgres
if [[ ${1:-} == serve ]]; then serve "${2:-127.0.0.1}"; fi
