# What every script of the demo and the tests shares: where things are, and how they are cached.
# It runs under macOS's bash 3.2 too, for the embedded demo.
# shellcheck shell=bash disable=SC2034

set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/aedile
BINARY=${AEDILE_BINARY:-${CARGO_TARGET_DIR:-$ROOT/target}/debug/aedile}
CLUSTER=$ROOT/e2e/cluster/cluster.sh
PYTHON=$CACHE/python
LLAMA=$CACHE/llama
DEMO_MODEL=$CACHE/model/smollm2-135m-q8_0.gguf
HELM_PACKAGE=kubernetes-helm=4.2
# On a few busy cores, a second thread slows the tiny model down several times over.
export LLAMA_ARG_THREADS=${LLAMA_ARG_THREADS:-1}

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

check_prerequisites() {
  local missing=
  command -v cargo >/dev/null || missing+=$'\n  Rust (cargo): https://rustup.rs'
  command -v python3 >/dev/null || missing+=$'\n  Python 3.11 or newer (python3): https://www.python.org'
  command -v micromamba >/dev/null || missing+=$'\n  micromamba: https://mamba.readthedocs.io'
  [[ -z $missing ]] || die "install these and put them on PATH first:$missing"
}

# retry SECONDS CMD...: run CMD quietly until it succeeds.
retry() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "timed out waiting for: $*"
    sleep 0.2
  done
}

# cached NAME RECIPE [FILE...]: have the function RECIPE fill the folder $CACHE/NAME, which it
# is started in, unless that was already done by the same function from the same FILEs.
cached() {
  local dir=$CACHE/$1 recipe=$2 stamp
  stamp=$({ declare -f "$recipe"; cat /dev/null "${@:3}"; } | cksum)
  if [[ -e $dir.stamp && -d $dir && $(<"$dir.stamp") == "$stamp" ]]; then return; fi
  echo "making $dir" >&2
  rm -rf "$dir" "$dir.stamp"
  mkdir -p "$dir"
  (cd "$dir"; "$recipe") >&2
  echo "$stamp" >"$dir.stamp"
}

# conda_install PREFIX PACKAGE...
conda_install() {
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
    die "found no Debian mirror in this machine's apt sources"
}

make_python() {
  python3 -m venv .
  bin/pip install --quiet --requirement "$ROOT/e2e/requirements.txt"
}

install_python() { cached python make_python "$ROOT/e2e/requirements.txt"; }
