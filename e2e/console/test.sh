#!/usr/bin/env bash
# Runs the browser tests, for e2e/tests/embedded/console.rs. CHROMIUM names the browser, if it is not on PATH.
# With --install it only installs what they need.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

if [[ -z ${CHROMIUM:-} ]] && ! command -v chromium >/dev/null; then
  ((EUID == 0)) || die "install Chromium, and put it on PATH or name it in CHROMIUM"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-liberation >&2
fi
export CHROMIUM=${CHROMIUM:-$(command -v chromium)}
NODE=$("$ROOT/e2e/console/install.sh")
[[ ${1:-} == --install ]] || exec "$NODE/node" --test-reporter spec "$ROOT/console/tests/console.mjs"
