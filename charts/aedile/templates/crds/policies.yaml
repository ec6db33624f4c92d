# Generated from crds/src by: AEDILE_REGENERATE=1 cargo test -p aedile-crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: policies.aedile.dev
spec:
  group: aedile.dev
  names:
    categories:
    - aedile
    kind: Policy
    plural: policies
    shortNames:
    - aepol
    singular: policy
  scope: Cluster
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
        description: Rules for the namespaces it selects. Policies on one namespace combine to the strictest.
        properties:
          spec:
            description: The rules. What a policy omits it has no opinion on; what no policy allows is denied.
            properties:
              classification:
                description: How material gets its class.
                properties:
                  analyzer:
                    description: A second classifier, which can only raise the class. While it is down, steps hold.
                    properties:
                      class:
                        description: The class that its findings give.
                        enum:
                        - public
                        - internal
                        - confidential
                        - restricted
                        type: string
                      entities:
                        description: The kinds of entity to look for, such as PERSON. Omitted, all that the service knows.
                        items:
                          type: string
                        maxItems: 256
                        type: array
                      language:
                        default: en
                        description: The language of the text, as the service names it.
                        type: string
                      maxClass:
                        description: The highest class that may be sent to the service.
                        enum:
                        - public
                        - internal
                        - confidential
                        - restricted
                        type: string
                      minScore:
                        default: 0.5
                        description: The lowest score that counts as a finding, from 0 to 1.
                        format: double
                        maximum: 1.0
                        minimum: 0.0
                        type: number
                      url:
                        description: The service's base URL, to which /analyze is added.
                        maxLength: 2048
                        pattern: ^https?://
                        type: string
                    required:
                    - class
                    - maxClass
                    - url
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  default:
                    description: The class of text that a caller types. If no policy sets it, internal.
                    enum:
                    - public
                    - internal
                    - confidential
                    - restricted
                    type: string
                  rules:
                    description: Rules that raise the class of material in which they find something.
                    items:
                      description: Gives a class to material in which any of its detectors, patterns, paths or terms matches.
                      properties:
                        class:
                          description: The class that a match gives.
                          enum:
                          - public
                          - internal
                          - confidential
                          - restricted
                          type: string
                        detectors:
                          description: Built-in detectors, each with its checksum where there is one.
                          items:
                            description: A built-in detector.
                            enum:
                            - iban
                            - payment-card
                            - email
                            - phone
                            - private-key
                            - api-token
                            - it-fiscal-code
                            - fr-nir
                            - de-tax-id
                            - es-dni
                            - nl-bsn
                            - gb-nino
                            - gb-nhs
                            - us-ssn
                            type: string
                          maxItems: 64
                          type: array
                        paths:
                          description: Globs over the paths of files, such as `/tenders/bids/**`.
                          items:
                            type: string
                          maxItems: 256
                          type: array
                        patterns:
                          description: Regular expressions, without look-around or back-references.
                          items:
                            type: string
                          maxItems: 256
                          type: array
                        sealed:
                          description: Whether matching material is never redacted or briefed.
                          type: boolean
                        terms:
                          description: Words and phrases, in any letter case. Whoever can read the Policy can read them.
                          items:
                            type: string
                          maxItems: 10000
                          type: array
                        termsFrom:
                          description: More terms, one a line, from a Secret.
                          properties:
                            secretKeyRef:
                              description: A key of a Secret in the release's namespace.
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
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - secretKeyRef
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - class
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: set at least one of detectors, patterns, paths, terms and termsFrom
                        rule: has(self.detectors) || has(self.patterns) || has(self.paths) || has(self.terms) || has(self.termsFrom)
                    maxItems: 256
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              exposedMaxClass:
                description: The highest class of answer that an app gets from an exposed agent or workflow. The default is internal.
                enum:
                - public
                - internal
                - confidential
                - restricted
                type: string
              folders:
                description: The folders that agents may be granted.
                items:
                  description: A folder that agents may be granted.
                  properties:
                    class:
                      default: restricted
                      description: The class of all that is read from it, and the highest that may be written to it.
                      enum:
                      - public
                      - internal
                      - confidential
                      - restricted
                      type: string
                    name:
                      description: The folder's name. Tools see it as /NAME.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    subPath:
                      description: Use only this part of the volume.
                      type: string
                    volume:
                      description: Where the files are.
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
                          x-kubernetes-preserve-unknown-fields: true
                        hostPath:
                          description: A folder of this machine. It works in embedded mode only.
                          properties:
                            path:
                              description: The folder's path, absolute or relative to the manifest.
                              type: string
                          required:
                          - path
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: set exactly one of persistentVolumeClaim, configMap and hostPath
                        rule: '[has(self.persistentVolumeClaim), has(self.configMap), has(self.hostPath)].exists_one(set, set)'
                    writable:
                      description: Whether agents may be granted write access.
                      type: boolean
                  required:
                  - name
                  - volume
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: a ConfigMap cannot be writable
                    rule: '!(has(self.writable) && self.writable && has(self.volume.configMap))'
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              hosts:
                description: The hosts that http_fetch and web_read may call.
                items:
                  description: A host that the network tools may call.
                  properties:
                    host:
                      description: A name or an address, with no scheme or port. `*.example.com` is every name below example.com.
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxClass:
                      default: public
                      description: The highest class that may be sent to it, which is also the class of its answers.
                      enum:
                      - public
                      - internal
                      - confidential
                      - restricted
                      type: string
                    private:
                      description: Whether it may have a private, loopback or link-local address.
                      type: boolean
                  required:
                  - host
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - host
                x-kubernetes-list-type: map
              limits:
                description: Ceilings that no agent can raise.
                properties:
                  budget:
                    description: The most that one run of an agent may spend.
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
                    x-kubernetes-preserve-unknown-fields: true
                  concurrentRuns:
                    description: The most runs that work at once in each namespace. The others wait their turn.
                    format: int64
                    maximum: 4294967295
                    minimum: 1.0
                    type: integer
                  costPerDay:
                    description: The most that the organisation may spend in a day (UTC), in the unit of its substrates' cost.
                    format: double
                    minimum: 0.0
                    type: number
                  maxAutonomy:
                    description: The highest autonomy. An agent that asks for more runs with this.
                    enum:
                    - assisted
                    - supervised
                    - bounded
                    - long
                    type: string
                  requestsPerMinute:
                    description: The most model calls that the organisation may make in a minute.
                    format: int64
                    maximum: 4294967295
                    minimum: 1.0
                    type: integer
                  tokensPerDay:
                    description: The most tokens that the organisation may use in a day (UTC), in runs and through the gateway.
                    format: int64
                    minimum: 0.0
                    type: integer
                  workflowBudget:
                    description: The most that one run of a workflow may spend, with all the runs that it starts.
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
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              mcpServers:
                description: The MCP servers whose tools agents may be granted.
                items:
                  description: An MCP server. Its tools are named SERVER__TOOL.
                  properties:
                    class:
                      description: The class of its answers. The default is its maxClass.
                      enum:
                      - public
                      - internal
                      - confidential
                      - restricted
                      type: string
                    command:
                      description: A program in the pool's image, with its arguments. It runs in the sandbox and speaks over stdio.
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                    envFromSecrets:
                      additionalProperties:
                        description: One key of a Secret in the release's namespace.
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
                        x-kubernetes-preserve-unknown-fields: true
                      description: 'With command: environment variables, each from a Secret in the release''s namespace.'
                      type: object
                    folders:
                      description: 'With command: the folders that it gets, as far as the calling agent has them. An argument `/NAME` is replaced by where that folder is.'
                      items:
                        type: string
                      maxItems: 64
                      type: array
                    maxClass:
                      default: public
                      description: The highest class that may be sent to it.
                      enum:
                      - public
                      - internal
                      - confidential
                      - restricted
                      type: string
                    name:
                      description: The prefix of its tools' names.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    programPaths:
                      description: 'With command: where the program and its libraries are, if not in /usr. It can read these, and the `bin` of each is on its PATH.'
                      items:
                        type: string
                      maxItems: 16
                      type: array
                    readOnlyTools:
                      description: Its tools that change nothing, by their own names or patterns with `*`. The server's hints are ignored.
                      items:
                        type: string
                      maxItems: 256
                      type: array
                    timeout:
                      description: How long one call may take. The default is 60s.
                      maxLength: 32
                      pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                      type: string
                    tokenSecretRef:
                      description: 'With url: a bearer token, in a Secret in the release''s namespace.'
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
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      description: Its streamable HTTP endpoint.
                      maxLength: 2048
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: set exactly one of url, command
                    rule: has(self.url) != has(self.command)
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              namespaceSelector:
                description: The namespaces that the policy governs. `{}` selects them all.
                properties:
                  matchExpressions:
                    description: Requirements that a namespace's labels must all meet.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that a namespace must all have.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              packages:
                description: Which Python packages may run.
                properties:
                  trustedKeys:
                    description: Ed25519 public keys, of which one must have signed each package. Omitted, no signature is needed.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              placement:
                description: Where each class may be sent. A class with no rule uses the rule of the next higher class.
                items:
                  description: Where one class may be sent.
                  properties:
                    allow:
                      description: The Substrates that may receive it, if their maxClass allows. The order breaks ties.
                      items:
                        type: string
                      maxItems: 256
                      type: array
                    briefClass:
                      description: The class at which a brief crosses.
                      enum:
                      - public
                      - internal
                      - confidential
                      - restricted
                      type: string
                    class:
                      description: The class that the rule is for.
                      enum:
                      - public
                      - internal
                      - confidential
                      - restricted
                      type: string
                    onUnavailable:
                      description: 'What happens when no candidate is left: hold (the default), queue, redact or brief.'
                      enum:
                      - hold
                      - queue
                      - redact
                      - brief
                      type: string
                    prefer:
                      description: What to rank the candidates by, most important first.
                      items:
                        description: What candidates are ranked by.
                        enum:
                        - privacy
                        - latency
                        - cost
                        - quality
                        type: string
                      maxItems: 4
                      type: array
                  required:
                  - allow
                  - class
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: 'onUnavailable: brief and briefClass go together'
                    rule: (has(self.onUnavailable) && self.onUnavailable == 'brief') == has(self.briefClass)
                  - message: restricted material is never briefed
                    rule: '!has(self.briefClass) || self.class != ''restricted'''
                  - message: briefClass must be below class
                    rule: '!has(self.briefClass) || {''public'': 0, ''internal'': 1, ''confidential'': 2, ''restricted'': 3}[self.briefClass] < {''public'': 0, ''internal'': 1, ''confidential'': 2, ''restricted'': 3}[self.class]'
                maxItems: 4
                type: array
                x-kubernetes-list-map-keys:
                - class
                x-kubernetes-list-type: map
              retention:
                description: How long after its end a run's payloads are kept, such as 30d. Its entries stay. Omitted, for ever.
                maxLength: 32
                pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                type: string
              runtime:
                description: Settings of the pods that run these namespaces' agents and mount the folders.
                properties:
                  image:
                    description: The node-agent's image, in place of the chart's. Its entrypoint must be aedile.
                    type: string
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels of the nodes that the pool runs on.
                    type: object
                  resources:
                    description: The node-agent's CPU and memory.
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
                    x-kubernetes-preserve-unknown-fields: true
                  supplementalGroups:
                    description: Group ids that give the pods access to the folders' files.
                    items:
                      format: int64
                      maximum: 4294967295
                      minimum: 0.0
                      type: integer
                    maxItems: 64
                    type: array
                  tolerations:
                    description: The taints that the pods tolerate.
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
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 64
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              search:
                description: The search engine behind web_search.
                properties:
                  apiKeySecretRef:
                    description: Its API key, in a Secret in the release's namespace.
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
                    x-kubernetes-preserve-unknown-fields: true
                  maxClass:
                    default: public
                    description: The highest class of query that may be sent to it.
                    enum:
                    - public
                    - internal
                    - confidential
                    - restricted
                    type: string
                  provider:
                    description: Which API it speaks.
                    enum:
                    - searxng
                    - brave
                    type: string
                  url:
                    description: Its base URL.
                    maxLength: 2048
                    type: string
                required:
                - provider
                - url
                type: object
                x-kubernetes-preserve-unknown-fields: true
              skills:
                description: The skills that agents may load. An empty list allows none.
                items:
                  description: Instructions in the SKILL.md format that agents may load.
                  properties:
                    configMap:
                      description: The ConfigMap in the release's namespace that holds its SKILL.md. The default is the skill's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    name:
                      description: The skill's name.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    trusted:
                      description: Whether someone has read it. Loading any other makes the run restricted.
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              statusMaxClass:
                description: The highest class of answer that is copied into a Run's status. The default is internal.
                enum:
                - public
                - internal
                - confidential
                - restricted
                type: string
              tools:
                description: Which tools agents may call.
                properties:
                  allow:
                    description: The tools allowed, by name or by a pattern with `*`. An empty list allows none.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  ask:
                    description: Tools that need a person's approval although they only read.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  askTimeout:
                    description: How long an approval or a question waits for a person before it is refused. The default is 24h.
                    maxLength: 32
                    pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                    type: string
                  commands:
                    description: Shell commands that run without asking, as patterns with `*`. Only a single simple command can match.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  deny:
                    description: Calls that are refused although the tool is allowed.
                    items:
                      description: Calls that are refused.
                      properties:
                        argument:
                          description: A glob over each resolved path that the call touches, such as `/matters/hr/**`, or a pattern with `*` over its URL or command. Omitted, any call.
                          type: string
                        tool:
                          description: The tool, by name or by a pattern with `*`.
                          type: string
                      required:
                      - tool
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1024
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              webhook:
                description: A webhook that is told when a run waits, is held or ends.
                properties:
                  consoleUrl:
                    description: Where people reach the console. A message links to CONSOLE/#/runs/ID.
                    maxLength: 2048
                    type: string
                  phases:
                    description: The phases to tell of. The default is Waiting, Held, Succeeded, Failed and Cancelled.
                    items:
                      description: Where a run stands.
                      enum:
                      - Pending
                      - Running
                      - Queued
                      - Waiting
                      - Held
                      - Succeeded
                      - Failed
                      - Cancelled
                      type: string
                    maxItems: 8
                    minItems: 1
                    type: array
                  urlSecretRef:
                    description: Its URL, in a Secret in the release's namespace.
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
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - urlSecretRef
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - namespaceSelector
            type: object
            x-kubernetes-preserve-unknown-fields: true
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
        title: Policy
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
