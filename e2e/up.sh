#!/usr/bin/env bash
# Brings up a test cluster, unless it is up, and installs the chart's `helm package` archive with no values
# set, from the binary that cargo last built. Run it again after a change to replace aedile's pods.
# With --for-tests, it also loads the stand-in for vLLM.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

CHART=$ROOT/charts/aedile
NAMESPACE=aedile-system

kubectl() { "$CLUSTER" exec kubectl --namespace "$NAMESPACE" "$@"; }
helm() { "$CLUSTER" exec helm --namespace "$NAMESPACE" "$@"; }

# load IMAGE KEY: build IMAGE and load it under the name that the chart's first KEY has.
load() {
  local name
  name=$(helm template aedile "$CHART" | sed -n "s/^ *$2: \"/\"/p" | jq -ers '.[0]')
  "$ROOT/e2e/images/build.sh" "$1" "$name" "$archives/$1.tar"
  "$CLUSTER" load-image "$archives/$1.tar"
}

archives=$(mktemp -d)
trap 'rm -rf "$archives"' EXIT

if ! "$CLUSTER" running; then
  "$ROOT/e2e/model/install.sh" server
  "$CLUSTER" up
  load llama-server llamaServer
  kubectl create namespace "$NAMESPACE"
  kubectl label namespace "$NAMESPACE" pod-security.kubernetes.io/enforce=restricted
fi
# The demo needs no stand-in for vLLM, and so does not install what it is made of.
if [[ ${1:-} == --for-tests ]]; then load vllm vllm; fi
load aedile image
kubectl delete pods --all
helm package "$CHART" --destination "$archives"
helm upgrade --install aedile "$archives"/aedile-*.tgz --reset-values --wait --timeout 5m --hide-notes || {
  kubectl get pods,events
  kubectl logs --selector app.kubernetes.io/name=aedile --all-containers --prefix --tail 30
  die "the chart did not become ready"
}
