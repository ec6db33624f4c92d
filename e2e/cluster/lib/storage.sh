# A default StorageClass. Nothing provisions volumes here, so each node has some ready.
# A volume serves one claim and is not reused.
# shellcheck shell=bash

VOLUMES_PER_NODE=16

# local_volume NODE NAME [CLAIM_REF]: make the folder /var/volumes/NAME, and print its volume.
local_volume() {
  # Any user may write, because a pod's user is not known here.
  install -d -m 777 "$STATE/$1/var/volumes/$2"
  cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $2}
spec:
  storageClassName: local
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  claimRef: ${3:-null}
  local: {path: /var/volumes/$2}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$1]}]
END
}

# make_storage NODES
make_storage() {
  local node volume
  {
    cat <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
END
    for node in $(seq -f node-%g "$1"); do
      for volume in $(seq "$VOLUMES_PER_NODE"); do local_volume "$node" "$node-$volume"; done
    done
  } | kubectl create -f - >/dev/null
}

# fill_claim NAMESPACE NAME DIR
fill_claim() {
  local volume=$1.$2
  local_volume node-1 "$volume" "{namespace: $1, name: $2}" | (enter kubectl apply -f -)
  cp -RL --no-preserve=mode "$3/." "$STATE/node-1/var/volumes/$volume"
  chmod -R a+rwX "$STATE/node-1/var/volumes/$volume"
}
