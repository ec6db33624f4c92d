#!/usr/bin/env bash
# Loads the gateway with wrk, beside nginx and TensorZero, all in front of the same nginx stub. It needs Debian.
# usage: gateway.sh AEDILE [--seconds N] [--bytes N] [--connections N...] [--only NAME...]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

make_load() {
  apt-get -qq download nginx wrk libluajit-5.1-2 || die "run 'apt-get update' first"
  for package in *.deb; do dpkg-deb --extract "$package" .; done
}

make_tensorzero() {
  python3 -m venv .
  bin/pip install --quiet tensorzero==2026.6.0
}

cached load make_load
cached tensorzero make_tensorzero
export PATH=$CACHE/load/usr/bin:$CACHE/load/usr/sbin:$PATH
LD_LIBRARY_PATH=$(echo "$CACHE"/load/usr/lib/*-linux-gnu) \
  exec "$CACHE/tensorzero/bin/python" "$ROOT/e2e/bench/gateway.py" "$@"
