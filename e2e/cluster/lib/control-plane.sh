# PID 1 of the outer namespaces: the network between nodes, the control plane and DNS.
# shellcheck shell=bash

make_lan() {
  echo "nameserver $CONTROL" >"$STATE/resolv.conf"
  mount --bind "$STATE/resolv.conf" /etc/resolv.conf
  ip link set lo up
  ip link add lan type bridge
  # A bridge takes its lowest port's MAC unless given one, and so would change it as nodes join.
  ip link set lan address 02:00:00:00:00:01 up
  ip addr add "$CONTROL/24" dev lan
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

start_kubernetes() {
  daemon etcd --data-dir "$STATE/etcd" --unsafe-no-fsync
  # With no default route the apiserver cannot guess --advertise-address.
  daemon kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$CONTROL" \
    --service-cluster-ip-range=10.96.0.0/16 --allow-privileged --client-ca-file="$PKI/ca.crt" \
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction \
    --tls-cert-file="$PKI/apiserver.crt" --tls-private-key-file="$PKI/apiserver.key" \
    --kubelet-client-certificate="$PKI/apiserver.crt" --kubelet-client-key="$PKI/apiserver.key" \
    --kubelet-certificate-authority="$PKI/ca.crt" --kubelet-preferred-address-types=InternalIP \
    --service-account-issuer=https://kubernetes.default.svc.cluster.local \
    --service-account-key-file="$PKI/sa.key" --service-account-signing-key-file="$PKI/sa.key"
  retry 180 kubectl get --raw /readyz
  daemon kube-controller-manager --kubeconfig="$PKI/kube-controller-manager.conf" \
    --leader-elect=false --secure-port=0 --use-service-account-credentials \
    --root-ca-file="$PKI/ca.crt" --service-account-private-key-file="$PKI/sa.key" \
    --flex-volume-plugin-dir="$STATE/flex"
  daemon kube-scheduler --kubeconfig="$PKI/kube-scheduler.conf" --leader-elect=false --secure-port=0
}

start_dns() {
  cat >"$STATE/Corefile" <<END
.:53 {
  bind $CONTROL
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $PKI/admin.conf $NAME
  }
}
END
  daemon coredns -conf "$STATE/Corefile"
}

# start_node N
start_node() {
  local node=node-$1
  mkdir "$STATE/$node"
  touch "$STATE/$node/net"
  unshare --net="$STATE/$node/net" true # `ip netns` would write to the host's /run
  ip link add "$node" up master lan type veth peer name eth0 netns "$STATE/$node/net"
  ip route add "10.244.$1.0/24" via "$(node_address "$1")"
  nsenter --net="$STATE/$node/net" unshare --mount --pid --uts --ipc --fork \
    "$CLUSTER" _node "$1" &>"$LOGS/$node.log" &
}

# boot_control NODES
boot_control() {
  become_init "$STATE"
  join_cgroup control
  local i LOGS=$STATE/logs
  act_as_admin
  make_lan
  start_kubernetes
  start_dns
  for i in $(seq "$1"); do start_node "$i"; done
  ip route add 10.96.0.0/16 via "$(node_address 1)" # `exec` reaches Services through node-1
  touch "$STATE/booted"
  exec catatonit -P # reaps orphans; killing it ends the whole cluster
}
