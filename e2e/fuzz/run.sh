#!/usr/bin/env bash
# run.sh SECONDS [TARGET...]: fuzzes each target for that long, or all of them.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

# Each target, with the files whose quoted words make its dictionary.
declare -A words=(
  [entries]=docs/ledger-format.md
  [batches]=docs/ledger-format.md
  [histories]=docs/ledger-format.md
  [exports]=docs/ledger-format.md
  [checkpoints]=docs/ledger-format.md
  [streams]=node-agent/substrates/src/wire
  [deltas]=node-agent/substrates/src/wire/thought.rs
  [detectors]="policies/src/classify policies/tests/classification/encoded.rs"
  [packages]=packages/src
  [templates]="workflows/src docs/workflows.md"
  [requests]=node-agent/gate/src/call
)
seconds=$1
shift
(($#)) || set -- "${!words[@]}"
for target; do [[ -v words[$target] ]] || die "there is no target $target; there are: ${!words[*]}"; done

cd "$ROOT"
out=${CARGO_TARGET_DIR:-$ROOT/target}/fuzz
# The dependencies are then the versions that ship.
cp Cargo.lock e2e/fuzz/
RUSTC_WRAPPER=$ROOT/e2e/fuzz/instrument.sh cargo build --manifest-path e2e/fuzz/Cargo.toml --target-dir "$out"

failed=()
for target; do
  corpus=$out/corpus/$target
  mkdir -p "$corpus"
  read -ra sources <<<"${words[$target]}"
  # shellcheck disable=SC2016
  LC_ALL=C grep -rohE '["`][]!#-[^_a-~]{2,32}["`]' "${sources[@]}" | tr '`' '"' | sort -u >"$corpus.dict"
  if TARGET=$target SEED_INTO=$corpus "$out/debug/aedile-fuzz" "$corpus" -dict="$corpus.dict" \
    -max_total_time="$seconds" -timeout=20 -artifact_prefix="$out/$target-" 2>"$corpus.log"; then
    echo "$target: $(grep -P '^#\d+\tDONE' "$corpus.log")"
  else
    grep -A4 -E 'panicked|ERROR|Test unit written' "$corpus.log" || tail "$corpus.log"
    failed+=("$target")
  fi
done
((${#failed[@]} == 0)) || die "${failed[*]} failed; repeat one with: TARGET=NAME $out/debug/aedile-fuzz FILE"
