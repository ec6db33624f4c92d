# PID 1 of a node's nested namespaces: containerd, the kubelet and kube-proxy.
# shellcheck shell=bash

node_address() { echo "10.200.0.$((10 + $1))"; }

# isolate_node N
isolate_node() {
  become_init "$STATE/node-$1"
  join_cgroup "node-$1"
  exec unshare --cgroup "$CLUSTER" _node-boot "$1"
}

# join_lan ADDRESS
join_lan() {
  ip link set lo up
  ip link set eth0 up
  ip addr add "$1/24" dev eth0
  ip route add default via "$CONTROL"
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

# The kubelet hard-codes paths in /var and /run, so each node has its own. The root is
# read-only so that a stray hostPath volume fails instead of writing to the host.
mount_node_files() {
  local var=$STATE/$1/var
  mkdir -p "$var"/{lib,log,tmp}
  ln -s /run "$var/run"
  mount --bind "$var" /var
  mount -t tmpfs -o mode=755 tmpfs /run
  mount -o remount,bind,ro /
  mount --make-rshared / # needed for mountPropagation; stays within this node
  export TMPDIR=/var/tmp
}

# The kubelet overwrites these host-wide sysctls unless they read as it wants.
shield_host_sysctls() {
  local setting file
  mkdir /run/sysctl
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=/run/sysctl/${setting##*/}
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

# start_containerd N
start_containerd() {
  mkdir /run/cni
  cat >/run/cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.$1.0/24", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END
  cat >/run/containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:dev"
restrict_oom_score_adj = true # without CAP_SYS_RESOURCE no sandbox starts otherwise
disable_apparmor = true       # would load a profile into the host's kernel
cni = { bin_dir = "$TOOLS/debs/usr/lib/cni", conf_dir = "/run/cni" }
END
  daemon containerd --config /run/containerd.toml
  retry 60 test -S /run/containerd/containerd.sock
  ctr -n k8s.io images import "$TOOLS/pause.tar"
}

# start_kubelet NODE ADDRESS
start_kubelet() {
  cat >/run/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
tlsCertFile: "$PKI/$1.crt"
tlsPrivateKeyFile: "$PKI/$1.key"
clusterDNS: [$CONTROL]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/kubelet/flex
syncFrequency: 10s # how soon a changed Secret reaches a pod; a minute by default
failSwapOn: false
failCgroupV1: false
oomScoreAdj: 0
# The disk is the host's, and a collected image could never be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%}
END
  daemon kubelet --config=/run/kubelet.yaml --kubeconfig="$PKI/$1.conf" --node-ip="$2"
}

# boot_node N
boot_node() {
  [[ $$ == 1 ]] || die "internal command"
  local node=node-$1 LOGS=/var/log address
  address=$(node_address "$1")
  echo "$node" >/proc/sys/kernel/hostname
  join_lan "$address"
  mount_node_sys
  mount_node_files "$node"
  shield_host_sysctls
  start_containerd "$1"
  start_kubelet "$node" "$address"
  # The size of the conntrack table is host-wide; 0 leaves it alone.
  daemon kube-proxy --kubeconfig="$PKI/kube-proxy.conf" --cluster-cidr=10.244.0.0/16 \
    --conntrack-max-per-core=0 --oom-score-adj=0
  exec catatonit -P
}
