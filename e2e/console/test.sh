#!/usr/bin/env bash
# Runs the browser tests, for e2e/tests/embedded/console.rs.
# With --install it only installs what they need.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

CHROMIUM=$("$ROOT/e2e/console/browser.sh")
export CHROMIUM
NODE=$("$ROOT/e2e/console/install.sh")
[[ ${1:-} == --install ]] || exec "$NODE/node" --test-reporter spec "$ROOT/console/tests/console.mjs"
