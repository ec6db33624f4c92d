#!/usr/bin/env bash
# run.sh cluster|embedded [MODEL.gguf]: set the demo up, tell its story, and clean up.
# AEDILE_BINARY names an `aedile` to use in place of building one.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

mode=$1
model=${2:-}
export AEDILE_CLUSTER=demo-$$

# step WHAT CMD...: run CMD, and show its output only if it fails.
step() {
  local start=$SECONDS
  printf '  %-72s' "$1"
  if ! "${@:2}" >"$log" 2>&1; then
    echo failed
    tail -n 60 "$log" >&2
    exit 1
  fi
  echo "$((SECONDS - start)) s"
}

clean_up() {
  trap '' INT TERM
  if [[ $mode == cluster ]]; then "$CLUSTER" down; fi
  rm -f "$log"
}

check_prerequisites
[[ -z $model || -f $model ]] || die "MODEL must be a GGUF file, and there is no file '$model'"
if [[ $mode == cluster ]] && ! obstacle=$("$CLUSTER" check 2>&1); then
  echo "There can be no cluster here: ${obstacle#*: }. Running the same manifests embedded."
  mode=embedded
fi

log=$(mktemp)
trap clean_up EXIT
trap 'echo; exit 130' INT TERM

echo "Setting up. The first time takes some minutes; downloads are kept in $CACHE."
if [[ -z ${AEDILE_BINARY:-} ]]; then
  step "Build aedile" cargo build --locked --bin aedile --manifest-path "$ROOT/Cargo.toml"
fi
if [[ $model ]]; then
  step "Install llama-server" "$ROOT/e2e/model/install.sh" server
  [[ $model == /* ]] || model=$PWD/$model
  LLAMA_ARG_THREADS=-1 # as many as there are cores
else
  step "Install llama-server and SmolLM2-135M-Instruct" "$ROOT/e2e/model/install.sh"
fi
if [[ $mode == cluster ]]; then
  step "Install Kubernetes (and, with apt, buildah and a few network tools)" "$CLUSTER" tools
  step "Start a two-node cluster, build the image, and helm install aedile" "$ROOT/e2e/up.sh"
fi
if [[ -z $model ]]; then
  echo
  echo "The tiny model and its chat template are for this demo only: they manage one tool call and"
  echo "one answer. To use any other model that calls tools, add MODEL=FILE.gguf."
fi

story=("$ROOT/e2e/demo/story.sh" "$mode" "${model:-$DEMO_MODEL}")
if [[ $mode == cluster ]]; then "$CLUSTER" exec "${story[@]}"; else "${story[@]}"; fi
