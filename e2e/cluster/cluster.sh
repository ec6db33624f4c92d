#!/usr/bin/env bash
# A real, throwaway Kubernetes cluster made of Linux namespaces. It needs root and Debian 12,
# and neither Docker nor an image registry.
#
#   outer namespaces (net, mount, pid, uts, ipc), with no route to the outside
#   |- 10.200.0.1       etcd, apiserver, controller-manager, scheduler, CoreDNS
#   `- 10.200.0.(10+N)  node-N, in nested namespaces: containerd, kubelet,
#                       kube-proxy, and pods in 10.244.N.0/24
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../lib.sh"

TOOLS=$CACHE/kubernetes
NAME=${AEDILE_CLUSTER:-default}
STATE=$CACHE/clusters/$NAME
PKI=$STATE/pki
CONTROL=10.200.0.1
export PATH=$TOOLS/conda/bin:$TOOLS/debs/usr/bin:$TOOLS/debs/usr/sbin:$PATH:/usr/sbin:/sbin

source "$ROOT/e2e/cluster/lib/cgroups.sh"
source "$ROOT/e2e/cluster/lib/control-plane.sh"
source "$ROOT/e2e/cluster/lib/lifecycle.sh"
source "$ROOT/e2e/cluster/lib/namespaces.sh"
source "$ROOT/e2e/cluster/lib/node.sh"
source "$ROOT/e2e/cluster/lib/pki.sh"
source "$ROOT/e2e/cluster/lib/storage.sh"
source "$ROOT/e2e/cluster/lib/tools.sh"

usage() {
  cat >&2 <<END
usage: [AEDILE_CLUSTER=NAME] cluster.sh COMMAND
  check                           say why this machine cannot run a cluster, if it cannot
  tools                           install Kubernetes and its runtime into $TOOLS
  up [NODES]                      start it (two nodes unless told)
  running                         succeed if it is up
  down                            end it, with whatever \`exec\` left running
  exec CMD...                     run CMD where kubectl, helm, pods and Services can be reached
  node-exec NODE CMD...           run CMD on a node
  cut NODE, reconnect NODE        drop every packet of a node, and stop doing so
  load-image ARCHIVE              import an image archive on every node
  fill-claim NAMESPACE NAME DIR   reserve a copy of DIR, on node-1, for the claim NAME
END
  exit 2
}

check_machine() {
  [[ $(uname -sm) == "Linux x86_64" ]] || die "a test cluster needs Linux on x86-64"
  ((EUID == 0)) || die "a test cluster needs root"
  grep -sqx VERSION_CODENAME=bookworm /etc/os-release || die "a test cluster needs Debian 12"
  unshare --net --mount --pid --fork true 2>/dev/null ||
    die "a test cluster needs to create namespaces, which this container forbids"
  [[ ! $CACHE =~ ^/(var|run)/ ]] || die "nodes hide /var and /run; set XDG_CACHE_HOME elsewhere"
}

[[ $NAME =~ ^[a-z][a-z0-9-]*$ ]] || die "AEDILE_CLUSTER must match [a-z][a-z0-9-]*"
(($#)) || usage
command=$1
shift
case $command:$# in
  check:0) check_machine ;;
  tools:0) install_tools ;;
  up:[01]) up "${1:-2}" ;;
  running:0) running ;;
  down:0) down ;;
  exec:0 | node-exec:[01]) usage ;;
  exec:*) enter "$@" ;;
  node-exec:*) node_exec "$@" ;;
  load-image:1) load_image "$1" ;;
  # Leaving the bridge drops packets silently, as a real partition does.
  cut:1) enter ip link set "$1" nomaster ;;
  reconnect:1) enter ip link set "$1" master lan ;;
  fill-claim:3) fill_claim "$@" ;;
  # The script starts itself again in each new set of namespaces.
  _control:1) boot_control "$1" ;;
  _node:1) isolate_node "$1" ;;
  _node-boot:1) boot_node "$1" ;;
  _finish:1) finish_start "$1" ;;
  *) usage ;;
esac
