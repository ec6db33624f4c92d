#!/usr/bin/env bash
# Runs benchmarks and prints one table. It needs Debian, for nginx and wrk.
#
# usage: run.sh [NAME...]    a benchmark (gateway) or a folder of them (core); by default core and wide
#
#   QUICK=1                  a tenth of the time and the sizes, for a trial
#   AEDILE_BINARY=FILE       measure this binary and build none
#   AEDILE_BENCHES=FOLDER    take the crates' benchmarks from this target/release/deps and build none
#   TMPDIR=FOLDER            on the disk that is to be measured
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

BENCH=$ROOT/e2e/bench

make_load() {
  apt-get -qq download nginx wrk libluajit-5.1-2 || die "run 'apt-get update' first"
  for package in *.deb; do dpkg-deb --extract "$package" .; done
}

venv() {
  python3 -m venv .
  bin/pip install --quiet "$@"
}

make_ripgrep() { conda_install "$PWD" ripgrep; }
make_annona() { venv annona==0.1.3; }
make_langgraph() { venv langgraph==1.3.6 langgraph-checkpoint-sqlite==3.2.0 langchain-openai==1.8.11; }
make_tensorzero() { venv tensorzero==2026.6.0; }

shopt -s nullglob
(($#)) || set -- core wide
scripts=()
for name; do
  found=("$BENCH/$name"/*.py "$BENCH"/{core,wide}/"$name".p[y] "$BENCH/$name".p[y])
  ((${#found[@]})) || die "there is no benchmark $name; give core, wide or the name of a file in one of them"
  scripts+=("${found[@]}")
done

check_prerequisites
for tool in load ripgrep annona langgraph tensorzero; do cached "$tool" "make_$tool"; done
if [[ -z ${AEDILE_BINARY:-} ]]; then
  (cd "$ROOT" && cargo build --locked --release --bin aedile)
  AEDILE_BINARY=${CARGO_TARGET_DIR:-$ROOT/target}/release/aedile
fi
[[ -x $AEDILE_BINARY ]] || die "$AEDILE_BINARY is not a program; build it, or unset AEDILE_BINARY"
AEDILE_BINARY=$(realpath "$AEDILE_BINARY")
AEDILE_BENCHES=${AEDILE_BENCHES:+$(realpath "$AEDILE_BENCHES")}
export AEDILE_BINARY AEDILE_BENCHES PYTHONPATH=$BENCH PYTHONDONTWRITEBYTECODE=1

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -c 'import harness; harness.heading()'
failed=()
for script in "${scripts[@]}"; do
  mkdir "$scratch/work"
  (cd "$scratch/work" && python3 -P "$script") || failed+=("$(basename "$script" .py)")
  rm -rf "$scratch/work"
done
((${#failed[@]} == 0)) || die "did not finish: ${failed[*]}"
