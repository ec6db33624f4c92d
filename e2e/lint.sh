#!/usr/bin/env bash
# Runs every linter, the quick ones first.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

make_linters() { conda_install "$PWD" shellcheck=0.11 "$HELM_PACKAGE"; }

check_prerequisites
cached linters make_linters
install_python
PATH=$PYTHON/bin:$CACHE/linters/bin:$PATH
cd "$ROOT"

set -x
cargo fmt --all --check
cargo fmt --manifest-path e2e/fuzz/Cargo.toml --check
shellcheck --external-sources --check-sourced .ci/run e2e/*.sh e2e/*/*.sh node-agent/documents/fixtures/make.sh
helm lint --strict --quiet charts/aedile
ruff format --check --quiet e2e examples sdk
ruff check --quiet e2e examples sdk
mypy --strict e2e/model e2e/bench
mypy --strict sdk/src examples/python
e2e/console/bundle.sh --check
cargo clippy --locked --workspace --all-targets -- --deny warnings
# These two are no default targets, because plain `cargo test` cannot run them.
cargo clippy --locked --workspace --test embedded --test cluster -- --deny warnings
