# The cluster's certificate authority, and an identity for each component.
# shellcheck shell=bash

# identity FILE SUBJECT [SANS]: a key, a certificate and a kubeconfig that uses them.
identity() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -keyout "$PKI/$1.key" -out "$PKI/$1.crt" -subj "$2" \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=${3:-DNS:$1}" 2>/dev/null
  cat >"$PKI/$1.conf" <<END
apiVersion: v1
kind: Config
current-context: $NAME
contexts: [{name: $NAME, context: {cluster: $NAME, user: $1}}]
clusters: [{name: $NAME, cluster: {server: "https://$CONTROL:6443", certificate-authority: "$PKI/ca.crt"}}]
users: [{name: $1, user: {client-certificate: "$PKI/$1.crt", client-key: "$PKI/$1.key"}}]
END
}

make_pki() {
  local i
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -keyout "$PKI/ca.key" -out "$PKI/ca.crt" -subj /CN=aedile-test-ca 2>/dev/null
  openssl genrsa -out "$PKI/sa.key" 2048
  identity admin /O=system:masters/CN=admin
  identity apiserver /O=system:masters/CN=apiserver \
    "IP:$CONTROL,IP:10.96.0.1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  for i in kube-controller-manager kube-scheduler kube-proxy; do identity "$i" "/CN=system:$i"; done
  for i in $(seq "$1"); do
    identity "node-$i" "/O=system:nodes/CN=system:node:node-$i" "DNS:node-$i,IP:$(node_address "$i")"
  done
}
