# Generated from crds/src by: AEDILE_REGENERATE=1 cargo test -p aedile-crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: substrates.aedile.dev
spec:
  group: aedile.dev
  names:
    categories:
    - aedile
    kind: Substrate
    plural: substrates
    shortNames:
    - aesub
    singular: substrate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.jurisdiction
      name: Jurisdiction
      type: string
    - jsonPath: .spec.maxClass
      name: Max Class
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A place where inference can run, and the highest class of material it may receive.
        properties:
          spec:
            description: The place, its clearance, and exactly one of llamaServer, vllm, openai and anthropic.
            properties:
              aliases:
                description: More names by which the gateway's callers may ask for it, such as the model that an app names.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              anthropic:
                description: A server that speaks the Anthropic messages API.
                properties:
                  apiKeySecretRef:
                    description: The API key. A changed Secret takes effect without a restart.
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  baseUrl:
                    description: The API's base URL, such as `https://llm.example.com/v1`.
                    maxLength: 2048
                    pattern: ^https?://[^/@?#\s]+(/[^?#\s]*)?$
                    type: string
                  caSecretRef:
                    description: PEM certificates of a private CA to trust for this server.
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  headers:
                    additionalProperties:
                      type: string
                    description: 'Headers added to every request. They are not secret: a key belongs in apiKeySecretRef.'
                    type: object
                  model:
                    description: The model's name at that server.
                    maxLength: 253
                    minLength: 1
                    type: string
                  query:
                    additionalProperties:
                      type: string
                    description: Query parameters added to every request.
                    type: object
                required:
                - baseUrl
                - model
                type: object
              capabilities:
                description: 'What the model can do. The default is tools, and for llamaServer and vllm also jsonSchema. embeddings stands alone: such a model is never sent a conversation.'
                items:
                  description: Something that a model can do.
                  enum:
                  - tools
                  - jsonSchema
                  - embeddings
                  type: string
                maxItems: 8
                type: array
              contextWindow:
                description: The tokens that one request may hold. Omitted, no step is too large to be placed here.
                format: int64
                maximum: 4294967295
                minimum: 1.0
                type: integer
              cost:
                description: 'The price of tokens, which `prefer: [cost]` ranks by.'
                properties:
                  inputPerMillion:
                    description: The price of a million tokens sent.
                    format: double
                    minimum: 0.0
                    type: number
                  outputPerMillion:
                    description: The price of a million tokens generated.
                    format: double
                    minimum: 0.0
                    type: number
                required:
                - inputPerMillion
                - outputPerMillion
                type: object
              jurisdiction:
                description: Whose law and control the place is under, such as on-prem, eu or us.
                maxLength: 63
                minLength: 1
                type: string
              llamaServer:
                description: A llama.cpp server that aedile runs.
                properties:
                  args:
                    description: More arguments for the server. Those that aedile sets, or that would let material out, are refused.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                  cache:
                    description: A claim that keeps downloaded weights. Without it, each new pod downloads them again.
                    properties:
                      claimName:
                        description: The claim's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - claimName
                    type: object
                  chatTemplate:
                    description: A Jinja chat template, in place of the model's own.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  gpuResourceName:
                    description: The resource that gpus counts, in place of the chart's, such as nvidia.com/mig-3g.40gb.
                    maxLength: 253
                    minLength: 1
                    type: string
                  gpus:
                    description: 'How many GPUs each server gets. The default is 0: it runs on the CPU.'
                    format: int64
                    maximum: 4294967295
                    minimum: 0.0
                    type: integer
                  image:
                    description: The image, in place of the chart's. Its entrypoint must be llama-server, or vllm must be on its PATH.
                    type: string
                  model:
                    description: 'The weights: a GGUF file for llamaServer, a repository or a folder of safetensors for vllm.'
                    properties:
                      file:
                        description: For llamaServer, the GGUF file in the repository; of a split model, the first part.
                        type: string
                      hub:
                        description: The URL of a mirror of the hub, in place of the chart's.
                        maxLength: 2048
                        pattern: ^https?://[^/@?#\s]+(/[^?#\s]*)?$
                        type: string
                      path:
                        description: 'The path inside the volume: of a GGUF file for llamaServer, of the model''s folder for vllm.'
                        type: string
                      repo:
                        description: A Hugging Face repository, as OWNER/NAME.
                        type: string
                      revision:
                        description: The repository's branch, tag or commit. The default is main.
                        type: string
                      sha256:
                        description: The SHA-256 that the download must have, in lower-case hex.
                        pattern: ^[0-9a-f]{64}$
                        type: string
                      tokenSecretRef:
                        description: The hub's access token, for a gated or private repository. The server never sees it.
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      url:
                        description: For llamaServer, the URL of a GGUF file.
                        type: string
                      volume:
                        description: The volume that holds the weights.
                        properties:
                          configMap:
                            description: A ConfigMap in the release's namespace, with a file for each key.
                            properties:
                              name:
                                description: The ConfigMap's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          hostPath:
                            description: A folder of this machine. It works in embedded mode only.
                            properties:
                              path:
                                description: The folder's path, absolute or relative to the manifest.
                                type: string
                            required:
                            - path
                            type: object
                          persistentVolumeClaim:
                            description: A claim in the release's namespace. Embedded, the folder of that name beside the manifest.
                            properties:
                              claimName:
                                description: The claim's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - claimName
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of persistentVolumeClaim, configMap and hostPath
                          rule: '[has(self.persistentVolumeClaim), has(self.configMap), has(self.hostPath)].exists_one(set, set)'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of repo, url and path
                      rule: '[has(self.repo), has(self.url), has(self.path)].exists_one(set, set)'
                    - message: file, revision, hub and tokenSecretRef need repo
                      rule: has(self.repo) || !(has(self.file) || has(self.revision) || has(self.hub) || has(self.tokenSecretRef))
                    - message: url needs sha256
                      rule: '!has(self.url) || has(self.sha256)'
                    - message: path and volume go together
                      rule: has(self.path) == has(self.volume)
                    - message: sha256 checks downloads only
                      rule: '!has(self.path) || !has(self.sha256)'
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels of the nodes that run a server. Omitted, every node runs one.
                    type: object
                  parallel:
                    description: How many requests are served at once. The default is 1 for llamaServer; vLLM has its own.
                    format: int64
                    maximum: 1024.0
                    minimum: 1.0
                    type: integer
                  resources:
                    description: The server's CPU and memory.
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        description: What the container may not exceed, by resource name.
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        description: What the scheduler sets aside, by resource name.
                        type: object
                    type: object
                  runtimeClassName:
                    description: The pods' RuntimeClass, in place of the one that the chart gives to pods with GPUs.
                    maxLength: 253
                    minLength: 1
                    type: string
                  sharedMemory:
                    description: The size of /dev/shm, which counts towards the memory limit. The default for vllm is 8Gi.
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                    x-kubernetes-int-or-string: true
                  tolerations:
                    description: The taints that the server's pods tolerate.
                    items:
                      description: Lets a pod onto nodes that have a matching taint.
                      properties:
                        effect:
                          description: NoSchedule, PreferNoSchedule or NoExecute. With none, it matches every effect.
                          type: string
                        key:
                          description: The taint's key. With none, and the operator Exists, it matches every taint.
                          type: string
                        operator:
                          description: Equal (the default) or Exists.
                          type: string
                        tolerationSeconds:
                          description: How long a NoExecute taint is tolerated. With none, for ever.
                          format: int64
                          type: integer
                        value:
                          description: The taint's value, for Equal.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                required:
                - model
                type: object
              maxClass:
                description: The highest class that may be sent here, whatever a policy allows.
                enum:
                - public
                - internal
                - confidential
                - restricted
                type: string
              maxConcurrent:
                description: The most requests that one node-agent sends at once.
                format: int64
                maximum: 4294967295
                minimum: 1.0
                type: integer
              openai:
                description: A server that speaks the OpenAI chat completions API.
                properties:
                  apiKeySecretRef:
                    description: The API key. A changed Secret takes effect without a restart.
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  baseUrl:
                    description: The API's base URL, such as `https://llm.example.com/v1`.
                    maxLength: 2048
                    pattern: ^https?://[^/@?#\s]+(/[^?#\s]*)?$
                    type: string
                  caSecretRef:
                    description: PEM certificates of a private CA to trust for this server.
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  headers:
                    additionalProperties:
                      type: string
                    description: 'Headers added to every request. They are not secret: a key belongs in apiKeySecretRef.'
                    type: object
                  model:
                    description: The model's name at that server.
                    maxLength: 253
                    minLength: 1
                    type: string
                  query:
                    additionalProperties:
                      type: string
                    description: Query parameters added to every request.
                    type: object
                required:
                - baseUrl
                - model
                type: object
              quality:
                description: 'Your own rating from 0 to 100, which `prefer: [quality]` ranks by.'
                format: int64
                maximum: 100.0
                minimum: 0.0
                type: integer
              vllm:
                description: A vLLM server that aedile runs.
                properties:
                  args:
                    description: More arguments for the server. Those that aedile sets, or that would let material out, are refused.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                  cache:
                    description: A claim that keeps downloaded weights. Without it, each new pod downloads them again.
                    properties:
                      claimName:
                        description: The claim's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - claimName
                    type: object
                  chatTemplate:
                    description: A Jinja chat template, in place of the model's own.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  gpuResourceName:
                    description: The resource that gpus counts, in place of the chart's, such as nvidia.com/mig-3g.40gb.
                    maxLength: 253
                    minLength: 1
                    type: string
                  gpus:
                    description: 'How many GPUs each server gets. The default is 0: it runs on the CPU.'
                    format: int64
                    maximum: 4294967295
                    minimum: 0.0
                    type: integer
                  image:
                    description: The image, in place of the chart's. Its entrypoint must be llama-server, or vllm must be on its PATH.
                    type: string
                  model:
                    description: 'The weights: a GGUF file for llamaServer, a repository or a folder of safetensors for vllm.'
                    properties:
                      file:
                        description: For llamaServer, the GGUF file in the repository; of a split model, the first part.
                        type: string
                      hub:
                        description: The URL of a mirror of the hub, in place of the chart's.
                        maxLength: 2048
                        pattern: ^https?://[^/@?#\s]+(/[^?#\s]*)?$
                        type: string
                      path:
                        description: 'The path inside the volume: of a GGUF file for llamaServer, of the model''s folder for vllm.'
                        type: string
                      repo:
                        description: A Hugging Face repository, as OWNER/NAME.
                        type: string
                      revision:
                        description: The repository's branch, tag or commit. The default is main.
                        type: string
                      sha256:
                        description: The SHA-256 that the download must have, in lower-case hex.
                        pattern: ^[0-9a-f]{64}$
                        type: string
                      tokenSecretRef:
                        description: The hub's access token, for a gated or private repository. The server never sees it.
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      url:
                        description: For llamaServer, the URL of a GGUF file.
                        type: string
                      volume:
                        description: The volume that holds the weights.
                        properties:
                          configMap:
                            description: A ConfigMap in the release's namespace, with a file for each key.
                            properties:
                              name:
                                description: The ConfigMap's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          hostPath:
                            description: A folder of this machine. It works in embedded mode only.
                            properties:
                              path:
                                description: The folder's path, absolute or relative to the manifest.
                                type: string
                            required:
                            - path
                            type: object
                          persistentVolumeClaim:
                            description: A claim in the release's namespace. Embedded, the folder of that name beside the manifest.
                            properties:
                              claimName:
                                description: The claim's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - claimName
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of persistentVolumeClaim, configMap and hostPath
                          rule: '[has(self.persistentVolumeClaim), has(self.configMap), has(self.hostPath)].exists_one(set, set)'
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of repo, url and path
                      rule: '[has(self.repo), has(self.url), has(self.path)].exists_one(set, set)'
                    - message: file, revision, hub and tokenSecretRef need repo
                      rule: has(self.repo) || !(has(self.file) || has(self.revision) || has(self.hub) || has(self.tokenSecretRef))
                    - message: url needs sha256
                      rule: '!has(self.url) || has(self.sha256)'
                    - message: path and volume go together
                      rule: has(self.path) == has(self.volume)
                    - message: sha256 checks downloads only
                      rule: '!has(self.path) || !has(self.sha256)'
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels of the nodes that run a server. Omitted, every node runs one.
                    type: object
                  parallel:
                    description: How many requests are served at once. The default is 1 for llamaServer; vLLM has its own.
                    format: int64
                    maximum: 1024.0
                    minimum: 1.0
                    type: integer
                  resources:
                    description: The server's CPU and memory.
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        description: What the container may not exceed, by resource name.
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                          x-kubernetes-int-or-string: true
                        description: What the scheduler sets aside, by resource name.
                        type: object
                    type: object
                  runtimeClassName:
                    description: The pods' RuntimeClass, in place of the one that the chart gives to pods with GPUs.
                    maxLength: 253
                    minLength: 1
                    type: string
                  sharedMemory:
                    description: The size of /dev/shm, which counts towards the memory limit. The default for vllm is 8Gi.
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$
                    x-kubernetes-int-or-string: true
                  tolerations:
                    description: The taints that the server's pods tolerate.
                    items:
                      description: Lets a pod onto nodes that have a matching taint.
                      properties:
                        effect:
                          description: NoSchedule, PreferNoSchedule or NoExecute. With none, it matches every effect.
                          type: string
                        key:
                          description: The taint's key. With none, and the operator Exists, it matches every taint.
                          type: string
                        operator:
                          description: Equal (the default) or Exists.
                          type: string
                        tolerationSeconds:
                          description: How long a NoExecute taint is tolerated. With none, for ever.
                          format: int64
                          type: integer
                        value:
                          description: The taint's value, for Equal.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                required:
                - model
                type: object
            required:
            - jurisdiction
            - maxClass
            type: object
            x-kubernetes-validations:
            - message: set exactly one of llamaServer, vllm, openai and anthropic
              rule: '[has(self.llamaServer), has(self.vllm), has(self.openai), has(self.anthropic)].exists_one(set, set)'
            - message: repo and file go together
              rule: '!has(self.llamaServer) || has(self.llamaServer.model.repo) == has(self.llamaServer.model.file)'
            - message: file, url and sha256 are for llamaServer; vllm takes a whole repo, or a folder as path
              rule: '!has(self.vllm) || !(has(self.vllm.model.file) || has(self.vllm.model.sha256))'
          status:
            default:
              observedGeneration: -1
            description: The status of a Substrate, Policy or Agent.
            properties:
              conditions:
                description: Ready is always present. Reconciling and Stalled are present only while they are true.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people. It never holds a run's material.
                      type: string
                    observedGeneration:
                      description: The generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word that programs can rely on.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: The aspect, such as Ready.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status describes; -1 until the operator has seen the object.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Substrate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
