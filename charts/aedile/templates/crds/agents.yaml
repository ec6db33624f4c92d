# Generated from crds/src by: AEDILE_REGENERATE=1 cargo test -p aedile-crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: agents.aedile.dev
spec:
  group: aedile.dev
  names:
    categories:
    - aedile
    kind: Agent
    plural: agents
    shortNames:
    - aeagent
    singular: agent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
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
        description: A mission with the tools, folders and budget to carry it out. An Agent costs no pod.
        properties:
          spec:
            description: What the agent is for and what it may use. It can narrow what policy allows, never widen it.
            properties:
              autonomy:
                description: 'How far the agent goes alone: assisted (the default), supervised, bounded or long.'
                enum:
                - assisted
                - supervised
                - bounded
                - long
                type: string
              budget:
                description: The most that one run may spend. The policy's limits apply too.
                properties:
                  steps:
                    description: The most model calls.
                    format: int64
                    maximum: 4294967295
                    minimum: 1.0
                    type: integer
                  tokens:
                    description: The most tokens, sent and generated.
                    format: int64
                    minimum: 1.0
                    type: integer
                  toolCalls:
                    description: The most tool calls.
                    format: int64
                    maximum: 4294967295
                    minimum: 0.0
                    type: integer
                  wallClock:
                    description: The most working time, such as 90s, 10m or 2h. Time spent waiting does not count.
                    maxLength: 32
                    pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                    type: string
                type: object
              consents:
                description: The families of tools that run without asking a person.
                items:
                  description: A family of tools.
                  enum:
                  - write
                  - network
                  - mcp
                  type: string
                maxItems: 8
                type: array
              description:
                description: What the agent does. Only agents and apps that can call this one send it to a model.
                maxLength: 1024
                type: string
              exposed:
                description: Offers the agent to apps, over MCP and as the gateway's model agent/NAME.
                type: boolean
              folders:
                description: The policy's folders that the agent may use. Relative paths start in the first.
                items:
                  description: An agent's access to one of the policy's folders.
                  properties:
                    name:
                      description: The folder's name in the policy. Tools see it as /NAME.
                      maxLength: 63
                      minLength: 1
                      type: string
                    subPath:
                      description: Grant only this part of the folder.
                      type: string
                    write:
                      description: Whether the agent may write there. The policy must mark the folder writable.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              memory:
                description: Gives the agent memory_write and memory_search, over notes that outlast its runs.
                type: boolean
              mission:
                description: The system prompt. It is classified like any other material.
                maxLength: 262144
                minLength: 1
                type: string
              model:
                description: Which substrates the agent uses, and how they sample.
                properties:
                  maxTokens:
                    description: The most tokens in one reply.
                    format: int64
                    maximum: 4294967295
                    minimum: 1.0
                    type: integer
                  substrates:
                    description: Use only these Substrates, of those that the policy allows. Omitted, any of those.
                    items:
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                  temperature:
                    description: The sampling temperature, from 0 to 2. Omitted, the substrate's own.
                    format: double
                    maximum: 2.0
                    minimum: 0.0
                    type: number
                type: object
              output:
                description: The form of the answer.
                properties:
                  schema:
                    description: A JSON Schema. The answer is JSON that fits it.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - schema
                type: object
              packages:
                description: Python packages. Their tools are granted in `tools`, as python__NAME.
                items:
                  description: A Python package, as `aedile package build` makes it.
                  properties:
                    configMap:
                      description: A ConfigMap in this namespace that holds the archive.
                      maxLength: 253
                      minLength: 1
                      type: string
                    sha256:
                      description: The archive's SHA-256, in hexadecimal.
                      pattern: ^[0-9a-fA-F]{64}$
                      type: string
                    url:
                      description: Where to download the archive. The namespace's policies must list its host.
                      maxLength: 2048
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of configMap, url
                    rule: has(self.configMap) != has(self.url)
                  - message: a url needs a sha256
                    rule: '!has(self.url) || has(self.sha256)'
                maxItems: 16
                type: array
              planning:
                description: 'Whether the agent makes a plan first: never (the default), auto or always.'
                enum:
                - never
                - auto
                - always
                type: string
              sharedMemory:
                description: 'With memory: spaces that it shares with the namespace''s other agents that name them.'
                items:
                  type: string
                maxItems: 16
                type: array
              skills:
                description: The policy's skills that the agent may load with skill_load, by name or by a pattern with `*`.
                items:
                  type: string
                maxItems: 256
                type: array
              tools:
                description: The tools offered to the model, by name or by a pattern with `*`. `agent__NAME` calls another Agent.
                items:
                  type: string
                maxItems: 256
                type: array
            required:
            - mission
            type: object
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
        title: Agent
        type: object
    served: true
    storage: true
    subresources:
      status: {}
