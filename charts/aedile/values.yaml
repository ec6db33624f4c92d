# The one image of the operator, the ledger and the node-agents. No public build exists yet:
# docs/install.md says how to build and push it.
image:
  repository: aedile
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# A private registry, such as registry.example.com/mirror. It takes the place of the registry in the
# name of every image that this chart sets.
imageRegistry: ""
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
# A ConfigMap in the release's namespace with PEM certificates to trust for those calls, besides the
# public authorities.
caConfigMap: ""
# A mirror of the Hugging Face hub, for a Substrate's `model.repo`.
huggingFaceEndpoint: ""

# error, warn, info or debug. No level logs a run's material.
logLevel: info

# A PriorityClass of your own for all of aedile's pods. Without one the chart makes `aedile`, which
# outranks ordinary pods and evicts none.
priorityClassName: ""

# The Service aedile-gateway, for apps that speak the OpenAI or Anthropic API.
gateway:
  # Offer `exposed` agents and workflows at /mcp.
  mcp: false
  service: {type: ClusterIP, port: 8080, annotations: {}}
  # Without secretName or issuerRef, the gateway speaks plain HTTP.
  tls:
    # A Secret with tls.crt and tls.key. A renewed one takes effect without a restart.
    secretName: ""
    # Or a cert-manager issuer, as {name, kind}, which then makes and renews that Secret.
    issuerRef: {}
    # The names that it issues for, besides the Service's own.
    dnsNames: []

# Who may connect to aedile's pods. Each list is a NetworkPolicy's `from`; an empty one allows everybody.
networkPolicy:
  enabled: true
  gatewayFrom: []
  apiFrom: []
  metricsFrom: [{namespaceSelector: {}}]

monitoring:
  # These two need the Prometheus operator.
  podMonitor: false
  alerts: false
  # For the selectors of your Prometheus.
  labels: {}
  # ConfigMaps with the label that Grafana's sidecar looks for.
  dashboards: false

tracing:
  # An OpenTelemetry collector's OTLP/HTTP address, such as http://collector.monitoring:4318.
  endpoint: ""
  # The part of all traces that is sent.
  sampleRatio: 1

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
  # The Service aedile-ledger, for the native API.
  service: {type: ClusterIP, annotations: {}}
  # The API always speaks TLS. Callers get this certificate in place of one from the release's own
  # authority. The fields are those of gateway.tls.
  tls: {secretName: "", issuerRef: {}, dnsNames: []}
  # With a host, an Ingress for the console and the native API. docs/console.md has the annotations
  # that it needs. Without secretName, it has the controller's default certificate.
  ingress: {host: "", className: "", secretName: "", annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []

# Every runtime pool's pods, unless a Policy's `runtime` or a Substrate sets the same field.
nodeAgent:
  # How long a pod that is being replaced may take to finish its calls.
  drainSeconds: 300
  # How often a model server is checked. It is restarted after six failures in a row.
  sidecarProbeSeconds: 10
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []

# The sidecar of each managed Substrate, unless that names its own image.
llamaServer:
  image: ghcr.io/ggml-org/llama.cpp:server-b9222
  gpuImage: ghcr.io/ggml-org/llama.cpp:server-cuda-b9222
vllm:
  image: docker.io/vllm/vllm-openai:v0.36.0
gpu:
  # What `gpus` counts. MIG and sharing use other names.
  resourceName: nvidia.com/gpu
  # Usually `nvidia`, where that is not the nodes' default runtime.
  runtimeClassName: ""
