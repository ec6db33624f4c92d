#!/usr/bin/env bash
# Installs Node.js and the console's packages, links them into console/, and prints the folder that has `node`.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

make_console() {
  conda_install "$CACHE/console" nodejs=24
  cd "$CACHE/console" || exit
  cp "$ROOT"/console/package{,-lock}.json .
  PATH=$PWD/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --loglevel error
}

cached console make_console "$ROOT/console/package-lock.json"
[[ -L $ROOT/console/node_modules ]] || rm -rf "$ROOT/console/node_modules"
ln -sfn "$CACHE/console/node_modules" "$ROOT/console/node_modules"
echo "$CACHE/console/bin"
