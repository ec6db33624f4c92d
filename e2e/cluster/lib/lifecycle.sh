# Starts and ends the cluster.
# shellcheck shell=bash

# One `up` or `down` at a time.
lock() {
  ! inside || die "not possible from inside 'exec'"
  mkdir -p "$CACHE/clusters"
  exec 9<"$CACHE/clusters"
  flock 9
}

node_usable() {
  kubectl get node "$1" -o json |
    jq -e '.spec.taints == null and any(.status.conditions[]; .type == "Ready" and .status == "True")' &&
    (node_exec "$1" iptables-save -t nat) | grep default/kubernetes:https
}

# finish_start NODES: runs inside the cluster.
finish_start() {
  local i
  for i in $(seq "$1"); do retry 180 node_usable "node-$i"; done
  retry 60 kubectl get serviceaccount/default configmap/kube-root-ca.crt # pods need both
  retry 60 getent hosts kubernetes.default.svc.cluster.local
  make_storage "$1"
}

booted_or_dead() { [[ -e $STATE/booted ]] || ! kill -0 "$1"; }

up() {
  local nodes=$1
  [[ $nodes =~ ^[1-9]$ ]] || die "the number of nodes must be 1 to 9"
  install_tools
  lock
  ! running || die "cluster '$NAME' is already up"
  erase
  mkdir -m 700 "$STATE"
  mkdir "$PKI" "$STATE/logs"
  trap 'stop; echo "the cluster did not start; its logs are under $STATE" >&2' EXIT
  cgroup_dirs >"$STATE/cgroups"
  make_pki "$nodes"
  # A clean environment, and no inherited descriptor that would hold the lock or a pipe.
  env -i -C / PATH="$PATH" HOME="$STATE" XDG_CACHE_HOME="${CACHE%/*}" AEDILE_CLUSTER="$NAME" \
    setsid unshare --net --mount --pid --uts --ipc --fork "$CLUSTER" _control "$nodes" \
    </dev/null &>"$STATE/logs/control.log" 9>&- &
  retry 240 booted_or_dead $!
  (enter "$CLUSTER" _finish "$nodes") 9>&-
  trap - EXIT
  echo "cluster '$NAME' is up with $nodes node(s)"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -delete; }

# Killing PID 1 of the outer PID namespace makes the kernel kill all the rest, and
# every mount, link and nested namespace goes with the last process.
stop() {
  local dir
  if running; then
    kill -KILL "$(<"$STATE/pid")"
    retry 60 stopped
  fi
  [[ -e $STATE/cgroups ]] || return 0
  while read -r dir; do retry 30 remove_cgroup "$dir"; done <"$STATE/cgroups"
}

erase() {
  stop
  rm -rf --one-file-system "$STATE"
}

down() {
  lock
  erase
}
