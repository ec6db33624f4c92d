#!/usr/bin/env bash
# Installs Node.js, the official MCP servers and the conformance suite under one prefix, and prints it.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

HERE=$ROOT/e2e/mcp

make_mcp() {
  conda_install "$CACHE/mcp" nodejs=24
  cd "$CACHE/mcp" || exit
  cp "$HERE"/package{,-lock}.json .
  PATH=$PWD/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --loglevel error
}

cached mcp make_mcp "$HERE/package-lock.json"
echo "$CACHE/mcp"
