#!/usr/bin/env bash
# with-cluster.sh cargo test ...: run test binaries inside a new cluster that has the chart
# installed, then end it. If AEDILE_CLUSTER names a cluster, that one is used, and kept.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

if [[ -z ${AEDILE_CLUSTER:-} ]]; then
  export AEDILE_CLUSTER=test-$$
  trap '"$CLUSTER" down' EXIT
fi
"$ROOT/e2e/model/install.sh"
"$CLUSTER" tools
"$ROOT/e2e/monitoring/install.sh"
"$ROOT/e2e/up.sh" --for-tests
# Cargo stays outside, where it has a network. Relative to the tests' folder, e2e/.
CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER="env cluster/cluster.sh exec" "$@"
