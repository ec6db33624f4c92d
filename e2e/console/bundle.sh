#!/usr/bin/env bash
# Formats and type-checks the console's source, and bundles it into console/dist.
# With --check it changes nothing, and fails if it would have.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

NODE=$("$ROOT/e2e/console/install.sh")
PATH=$NODE:$ROOT/console/node_modules/.bin:$PATH
cd "$ROOT/console"

# bundle FOLDER
bundle() {
  tsc
  esbuild web/app.tsx --bundle --minify --target=es2023 --legal-comments=none --log-level=warning --outdir="$1"
  for library in $(node --print 'Object.keys(require("./package.json").dependencies).join(" ")'); do
    printf '/*! %s\n\n%s\n*/\n' "$library" "$(cat "node_modules/$library"/LICENSE*)"
  done >>"$1/app.js"
}

if [[ ${1:-} == --check ]]; then
  FRESH=$(mktemp -d)
  trap 'rm -rf "$FRESH"' EXIT
  prettier --check --log-level warn web tests
  bundle "$FRESH"
  diff --recursive --brief "$FRESH" dist || die "console/dist is out of date; run e2e/console/bundle.sh"
else
  prettier --write --log-level warn web tests
  bundle dist
fi
