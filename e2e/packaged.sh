#!/usr/bin/env bash
# packaged.sh [git|crates|chart|each-crate]...: run the demo from each form that aedile is shipped in.
# The builds are of the last commit, in a temporary folder. CARGO_TARGET_DIR keeps their dependencies.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

# demo cluster|embedded
demo() {
  "$ROOT/e2e/demo/run.sh" "$1" | tee story
  grep -q 4,200 story || die "the agent did not find the fee"
  grep -q 'Verified legal' story || die "the ledger was not verified"
}

# package [FLAG...]
package() {
  rm -rf clone "$CARGO_TARGET_DIR/package"
  git clone --quiet "$ROOT" clone
  cargo package --workspace --locked --manifest-path clone/Cargo.toml "$@"
}

from_git() {
  cargo install --locked --debug --git "file://$ROOT" --root installed
  export AEDILE_BINARY=$PWD/installed/bin/aedile
  demo embedded
}

from_crates() {
  local archive crate
  package --no-verify
  mkdir -p crates/.cargo
  # Packaging drops the profiles, without which every dependency would be compiled again.
  sed -n '/^\[profile\./,$p' clone/Cargo.toml >crates/.cargo/config.toml
  for archive in "$CARGO_TARGET_DIR"/package/*.crate; do
    crate=$(basename "$archive" .crate)
    mkdir "crates/${crate%-*}"
    tar --extract --touch --file "$archive" --directory "crates/${crate%-*}" --strip-components 1
    echo "[patch.crates-io.${crate%-*}]"$'\n'"path = '${crate%-*}'" >>crates/.cargo/config.toml
  done
  (cd crates/aedile && cargo build)
  mkdir built
  cp "$CARGO_TARGET_DIR/debug/aedile" built
  rm -rf clone crates
  export AEDILE_BINARY=$PWD/built/aedile
  demo embedded
}

# up.sh installs from the archive. The image holds the binary that the last step made, if there was one.
from_chart() {
  "$CLUSTER" check
  demo cluster
}

check_prerequisites
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$work/target}")
export CARGO_TARGET_DIR
cd "$work"

(($#)) || set -- git crates chart each-crate
for form; do
  case $form in
    git | crates | chart) "from_$form" ;;
    # Alone, a crate has only the features that it asks for itself.
    each-crate) package ;;
    *) die "there is no form '$form'; the forms are git, crates, chart and each-crate" ;;
  esac
done
