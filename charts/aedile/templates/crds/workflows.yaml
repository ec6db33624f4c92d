# Generated from crds/src by: AEDILE_REGENERATE=1 cargo test -p aedile-crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workflows.aedile.dev
spec:
  group: aedile.dev
  names:
    categories:
    - aedile
    kind: Workflow
    plural: workflows
    shortNames:
    - aeworkflow
    singular: workflow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule.cron
      name: Schedule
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
        description: Declared steps over agents, tools, people and other workflows. A Workflow costs no pod.
        properties:
          spec:
            description: The steps, and what goes in and comes out. In text, ${...} is a CEL expression.
            properties:
              budget:
                description: The most that one run and all the runs under it may spend together. The policy's limits apply too.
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
                description: The families of tools that tool steps run without asking a person.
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
                description: What the workflow does, for people and for the apps that it is exposed to.
                maxLength: 1024
                type: string
              exposed:
                description: Whether apps may call it through the gateway and over MCP.
                type: boolean
              folders:
                description: The policy's folders that tool steps may use. An agent step has its agent's.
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
              inputs:
                description: A JSON Schema of type object, which a run's inputs must match. Its defaults are filled in.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              output:
                description: 'The run''s answer: any value, with expressions in its text. Omitted, the last step''s output.'
                x-kubernetes-preserve-unknown-fields: true
              package:
                description: A Python package that has the workflow, in place of steps.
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
              schedule:
                description: When to start a run unasked.
                properties:
                  cron:
                    description: Minute, hour, day of the month, month and day of the week, as in a CronJob.
                    maxLength: 256
                    minLength: 1
                    type: string
                  inputs:
                    description: The workflow's inputs. `${schedule.time}` is the time that fires, and `${schedule.previous}` the last that did, or null.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  missed:
                    description: 'What becomes of times that passed while aedile was down: the latest fires (the default), or skip.'
                    enum:
                    - latest
                    - skip
                    type: string
                  overlap:
                    description: 'What a time does while the previous run has not ended: skip (the default), allow or replace.'
                    enum:
                    - skip
                    - allow
                    - replace
                    type: string
                  suspend:
                    description: While this is true no time fires, and none is made up for afterwards.
                    type: boolean
                  timeZone:
                    description: An IANA time zone, such as Europe/Rome. The default is UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - cron
                type: object
              steps:
                description: A step waits for the steps that it mentions or lists in needs. The rest run at once.
                items:
                  description: One step. It has exactly one of agent, workflow, tool and ask.
                  properties:
                    agent:
                      description: The Agent to run. The output is its answer, as a value if it has an output schema.
                      type: string
                    arguments:
                      description: That tool's arguments, or an expression that gives them.
                      x-kubernetes-preserve-unknown-fields: true
                    ask:
                      description: A question for a person. The output is the answer.
                      properties:
                        choices:
                          description: The answers that are accepted. Omitted, any text.
                          items:
                            type: string
                          maxItems: 32
                          type: array
                        question:
                          description: What the person is asked.
                          maxLength: 262144
                          minLength: 1
                          type: string
                      required:
                      - question
                      type: object
                    continueOnError:
                      description: Go on when an item has failed. Its output is null, and steps.NAME.errors says why.
                      type: boolean
                    forEach:
                      description: A list, or an expression that gives one. The step runs for each item, and its output is a list.
                      x-kubernetes-preserve-unknown-fields: true
                    inputs:
                      description: That workflow's inputs, or an expression that gives them.
                      x-kubernetes-preserve-unknown-fields: true
                    message:
                      description: What the agent is asked.
                      maxLength: 262144
                      minLength: 1
                      type: string
                    name:
                      description: Later steps read its result as steps.NAME.output, or as steps['NAME'].output if it has a dash.
                      maxLength: 63
                      minLength: 1
                      type: string
                    needs:
                      description: Steps to wait for, besides those that its expressions mention.
                      items:
                        type: string
                      maxItems: 256
                      type: array
                    parallelism:
                      description: How many items run at once. The default is 8.
                      format: int64
                      maximum: 256.0
                      minimum: 1.0
                      type: integer
                    retries:
                      description: How many times a failed item is started again, from its beginning.
                      format: int64
                      maximum: 10.0
                      minimum: 0.0
                      type: integer
                    retryDelay:
                      description: The pause before the first retry. It doubles for each later one. The default is 1s.
                      maxLength: 32
                      pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                      type: string
                    timeout:
                      description: How long one attempt may take, waiting included, before it is cancelled and counts as failed.
                      maxLength: 32
                      pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                      type: string
                    tool:
                      description: The tool to call, with no model. The output is the text of its result.
                      type: string
                    when:
                      description: An expression. If it is false the step is skipped, and its output is null.
                      type: string
                    workflow:
                      description: The Workflow to run. Workflows nest three deep, counting the first.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
        title: Workflow
        type: object
    served: true
    storage: true
    subresources:
      status: {}
