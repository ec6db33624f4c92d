#!/usr/bin/env bash
# Prints the path of Chromium: CHROMIUM, or the one on PATH. Root gets Debian's if there is none.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"
source "$ROOT/e2e/cluster/lib/tools.sh"

if [[ -z ${CHROMIUM:-} ]] && ! command -v chromium >/dev/null; then
  ((EUID == 0)) || die "install Chromium, and put it on PATH or name it in CHROMIUM"
  apt_update >&2
  DEBIAN_FRONTEND=noninteractive apt_get install -y --no-install-recommends chromium fonts-dejavu-core >&2
fi
echo "${CHROMIUM:-$(command -v chromium)}"
