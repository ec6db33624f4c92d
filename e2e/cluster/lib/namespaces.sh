# Finds the running cluster, and runs commands in its namespaces or a node's.
# shellcheck shell=bash

# A PID can be reused; a PID with its boot id and start time cannot.
birth() {
  echo "$(</proc/sys/kernel/random/boot_id)/$(sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | cut -d' ' -f20)"
}
is_init() { [[ -s $STATE/birth && $(birth "$1") == "$(<"$STATE/birth")" ]]; }
inside() { is_init 1; }
running() { [[ -s $STATE/pid ]] && is_init "$(<"$STATE/pid")"; }
stopped() { ! running; }

# The user's own kubeconfig, and the caches beside it, are never read or written.
act_as_admin() {
  export KUBECONFIG=$PKI/admin.conf KUBECACHEDIR=$STATE/kubecache
  export HELM_{CACHE,CONFIG,DATA}_HOME="$STATE/helm"
  unset HELM_KUBE{APISERVER,CONTEXT,TOKEN}
}

# enter CMD...: replace this process with CMD inside the outer namespaces.
# Joining the PID namespace means `down` also ends whatever CMD left running.
enter() {
  act_as_admin
  unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY # no proxy is reachable in there
  if inside; then exec "$@"; fi
  running || die "cluster '$NAME' is not up"
  # Joining a mount namespace resets the working directory, hence env -C.
  exec nsenter -t "$(<"$STATE/pid")" --net --mount --pid --uts --ipc env -C "$PWD" "$@"
}

node_exec() {
  [[ $1 =~ ^node-[0-9]+$ && -s $STATE/$1/pid ]] || die "no such node: $1"
  enter nsenter -t "$(<"$STATE/$1/pid")" --net --mount --pid --uts --ipc --cgroup \
    env CONTAINERD_NAMESPACE=k8s.io "${@:2}"
}

load_image() {
  [[ -f $1 ]] || die "no such archive: $1"
  inside || running || die "cluster '$NAME' is not up"
  local dir
  # Through stdin, because a node has its own /var and /run.
  for dir in "$STATE"/node-*; do (node_exec "${dir##*/}" ctr images import -) <"$1"; done
}

# daemon CMD...: start CMD in the background, logging to $LOGS.
daemon() { "$@" &>"$LOGS/$1.log" & }

# Until /proc is remounted it is the parent namespace's, so it tells the outer PID.
become_init() {
  [[ $$ == 1 ]] || die "internal command"
  local pid
  read -r pid _ </proc/self/stat
  birth "$pid" >"$1/birth"
  echo "$pid" >"$1/pid"
  mount -t proc proc /proc
}
