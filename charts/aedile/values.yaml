# The one image of the operator, the ledger and the node-agents. No public build exists yet:
# docs/install.md says how to build and push it.
image:
  repository: aedile
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Names of Secrets in the release's namespace, for every image.
imagePullSecrets: []

# While a Policy named here does not exist, every run is held.
requiredPolicies: []
# Public keys, each `ed25519:BASE64`. With any, every Policy must be signed by one of them.
trustedPolicyKeys: []

# For HTTPS calls to remote substrates, and for downloads of weights. Plain HTTP never goes
# through a proxy, which could read it.
proxy:
  httpsProxy: ""
  noProxy: ""
# A mirror of the Hugging Face hub, for a Substrate's `model.repo`.
huggingFaceEndpoint: ""

# error, warn, info or debug. No level logs a run's material.
logLevel: info

operator:
  # One leads; the others stand by. Runs go on while none is up.
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []

ledger:
  postgres:
    # A Secret with the key `url`, and `ca.crt` if the server has a private CA. With it the ledger
    # uses PostgreSQL, and no volume.
    secretName: ""
  # More than one needs PostgreSQL.
  replicas: 1
  storage:
    # Use a block or local volume: SQLite is not safe on a network filesystem.
    size: 10Gi
    # The default is the cluster's default StorageClass.
    className: ""
    # A claim of your own, in place of a new one.
    existingClaim: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []

# Every runtime pool's pods, unless a Policy's `runtime` or a Substrate sets the same field.
nodeAgent:
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []

# The sidecar of each Substrate with `llamaServer`, unless that names its own image.
llamaServer:
  image: ghcr.io/ggml-org/llama.cpp:server-b9222
  gpu:
    image: ghcr.io/ggml-org/llama.cpp:server-cuda-b9222
    # What `gpus` counts. MIG and sharing use other names.
    resourceName: nvidia.com/gpu
    # Usually `nvidia`, where that is not the nodes' default runtime.
    runtimeClassName: ""
