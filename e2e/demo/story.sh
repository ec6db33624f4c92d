#!/usr/bin/env bash
# story.sh cluster|embedded MODEL.gguf: what the demo's reader sees. Every command shown is run.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

mode=$1
model=$2
PATH=${BINARY%/*}:$LLAMA/bin:$PATH
HELD=6

if [[ -t 1 && -z ${NO_COLOR:-} ]]; then bold=$'\e[1m' cyan=$'\e[36m' plain=$'\e[0m'; else bold='' cyan='' plain=''; fi

say() {
  echo
  printf "$bold%s$plain\n" "$@"
}

# show COMMAND [STATUS]: print COMMAND and run it. It must end with STATUS, or else with 0.
show() {
  local status=0
  printf '\n%s$ %s%s\n' "$cyan" "$1" "$plain"
  eval "$1" 2>&1 || status=$?
  ((status == ${2:-0})) || die "that command ended with status $status, not ${2:-0}"
}

latest_run() {
  $aedile runs -n legal --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[0]["run"])'
}

# A copy, so that the weights and the embedded ledger stay out of the repository.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$stage"
mkdir -p examples/demo/weights
cp "$ROOT"/examples/demo/*.yaml examples/demo
ln -s "$model" examples/demo/weights/inside.gguf
ln -s "$model" examples/demo/weights/outside.gguf

say "1. The manifests in examples/demo describe two models, each a real llama-server. 'outside' stands" \
  "   in for a provider: it is rated higher, and is cleared for public material alone. 'inside' is" \
  "   cleared for everything. The agent 'reviewer' may read a folder of contracts, which is restricted."
if [[ $mode == cluster ]]; then
  aedile=aedile
  ask="aedile run"
  "$CLUSTER" fill-claim aedile-system weights examples/demo/weights >/dev/null
  show "kubectl apply -f examples/demo"
  show "kubectl wait -n legal --for=condition=Ready --timeout=10m substrate/inside substrate/outside agent/reviewer"
  show "kubectl get pods -n aedile-system"
else
  aedile="aedile --state state"
  ask="$aedile run -f examples/demo"
  show "ls examples/demo"
fi
ask+=" -n legal reviewer 'Read contract.txt and tell me the monthly fee'"

say "2. The question is public, so the first step goes outside. Reading the contract makes the run" \
  "   restricted, so the next step stays inside."
show "$ask"

say "3. Each decision was in the ledger before it took effect, with its reasons."
show "$aedile why -n legal $(latest_run)"

if [[ $mode == cluster ]]; then
  say "4. Stop the inside model, by leaving it no node to run on, and ask again."
  show "kubectl patch substrate inside --type merge -p '{\"spec\": {\"llamaServer\": {\"nodeSelector\": {\"gone\": \"yes\"}}}}'"
  show "kubectl wait --for=condition=Ready=false --timeout=2m substrate/inside"
else
  say "4. Stop the inside model, by taking its weights away, and ask again."
  show "rm examples/demo/weights/inside.gguf"
fi
show "$ask" "$HELD"

say "5. The outside model was up, but the run is Held: an outage never moves the contract there." \
  "   Last, check the ledger: its signatures, its Merkle tree, and every decision, made again."
show "$aedile verify"
