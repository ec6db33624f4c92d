#!/usr/bin/env bash
# build.sh aedile|llama-server|vllm NAME ARCHIVE: build that image without a registry, and write it
# to an archive under NAME. The aedile image packages the binary that cargo last built,
# or AEDILE_IMAGE_BINARY.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

STORE=$CACHE/images
BINARY=${AEDILE_IMAGE_BINARY:-$BINARY}

in_store() { buildah --root "$STORE/root" --runroot "$STORE/run" --storage-driver overlay "$@"; }

build() { in_store build --quiet --isolation chroot --pull-never "$@" >/dev/null; }

make_debian() {
  local container
  mmdebstrap --quiet --variant=apt --dpkgopt='path-exclude=/usr/share/'{doc,locale,man}'/*' \
    bookworm root.tar "$(debian_mirror)"
  container=$(in_store from scratch)
  in_store add --quiet "$container" root.tar / >/dev/null
  in_store commit --quiet --rm "$container" localhost/debian >/dev/null
  rm root.tar
}

build_aedile() {
  [[ -x $BINARY ]] || die "$BINARY is not built; run make build"
  cp "$BINARY" "$context/aedile"
  build --layers --file "$ROOT/images/Containerfile" --build-arg BASE=localhost/debian \
    --build-context "binary=$context" --tag localhost/aedile "$context"
}

# copy_libraries PROGRAM
copy_libraries() {
  mkdir -p "$context"/{lib,lib64}
  cp /lib64/ld-linux-x86-64.so.2 "$context/lib64"
  ldd "$1" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | xargs -d '\n' cp -t "$context/lib"
}

build_vllm() {
  mkdir "$context/bin"
  cp /bin/sh "$CACHE/monitoring/bin/socat" "$context/bin"
  cp "$ROOT/e2e/images/vllm.sh" "$context/bin/vllm"
  copy_libraries "$CACHE/monitoring/bin/socat"
  build --file "$ROOT/e2e/images/vllm.Containerfile" --tag localhost/vllm "$context"
}

build_llama_server() {
  # MKL loads these itself, where ldd does not see them. It has faster kernels for Intel alone.
  local mkl=(core def gnu_thread intel_lp64 vml_def) library
  if grep -q GenuineIntel /proc/cpuinfo; then mkl+=({,vml_}{avx2,avx512,avx10,mc3}); fi
  mkdir "$context/app"
  cp "$LLAMA/bin/llama-server" "$context/app"
  copy_libraries "$LLAMA/bin/llama-server"
  for library in "${mkl[@]}"; do cp "$LLAMA/lib/libmkl_$library.so.3" "$context/lib"; done
  build --file "$ROOT/e2e/images/llama-server.Containerfile" --build-arg "THREADS=$LLAMA_ARG_THREADS" \
    --tag localhost/llama-server "$context"
}

(($# == 3)) || die "usage: build.sh aedile|llama-server|vllm NAME ARCHIVE"
context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
# The store has one tag for each image, so one build at a time.
exec 9<"$CACHE"
flock 9
cached images make_debian
case $1 in
  aedile) build_aedile ;;
  llama-server) build_llama_server ;;
  vllm) build_vllm ;;
  *) die "there is no image '$1'" ;;
esac
# Docker's format, because buildah compresses an OCI archive, which takes longer than all the rest.
in_store push --quiet "localhost/$1" "docker-archive:$3:$2"
in_store rmi --prune >/dev/null
