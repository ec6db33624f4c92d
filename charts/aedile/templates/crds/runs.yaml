# Generated from crds/src by: AEDILE_REGENERATE=1 cargo test -p aedile-crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: runs.aedile.dev
spec:
  group: aedile.dev
  names:
    categories:
    - aedile
    kind: Run
    plural: runs
    shortNames:
    - aerun
    singular: run
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec['agent','workflow']
      name: Runs
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.class
      name: Class
      type: string
    - jsonPath: .status.steps
      name: Steps
      type: integer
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
        description: One execution of an Agent or Workflow. Deleting it before it has finished cancels it.
        properties:
          spec:
            description: What to run. Only `cancel` can be changed.
            properties:
              agent:
                description: The name of an Agent in this namespace.
                maxLength: 253
                minLength: 1
                type: string
              cancel:
                description: Set it to true to cancel the run and keep the object. It cannot be unset.
                type: boolean
              class:
                description: The class that the run starts at, if that is above the policy's default.
                enum:
                - public
                - internal
                - confidential
                - restricted
                type: string
              inputs:
                description: The workflow's inputs. They are stored in etcd, like a message.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              message:
                description: What the agent is asked. It is stored in etcd, so send sensitive text with the CLI or in a folder.
                maxLength: 262144
                minLength: 1
                type: string
              ttlAfterFinished:
                description: Delete this object that long after the run has finished, such as 1h. The ledger keeps the run.
                maxLength: 32
                pattern: ^([0-9]{1,9}(ms|s|m|h|d))+$
                type: string
              workflow:
                description: The name of a Workflow in this namespace, in place of agent.
                maxLength: 253
                minLength: 1
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'only cancel can be changed: make another Run'
              rule: '(has(self.agent) ? has(oldSelf.agent) && self.agent == oldSelf.agent : !has(oldSelf.agent)) && (has(self.message) ? has(oldSelf.message) && self.message == oldSelf.message : !has(oldSelf.message)) && (has(self.workflow) ? has(oldSelf.workflow) && self.workflow == oldSelf.workflow : !has(oldSelf.workflow)) && (has(self.inputs) ? has(oldSelf.inputs) && self.inputs == oldSelf.inputs : !has(oldSelf.inputs)) && (has(self.class) ? has(oldSelf.class) && self.class == oldSelf.class : !has(oldSelf.class)) && (has(self.ttlAfterFinished) ? has(oldSelf.ttlAfterFinished) && self.ttlAfterFinished == oldSelf.ttlAfterFinished : !has(oldSelf.ttlAfterFinished))'
            - message: a cancellation cannot be taken back
              rule: self.?cancel.orValue(false) || !oldSelf.?cancel.orValue(false)
            - message: set agent with message, or workflow with its inputs
              rule: 'has(self.workflow) ? !has(self.agent) && !has(self.message) : has(self.agent) && has(self.message) && !has(self.inputs)'
          status:
            default:
              observedGeneration: -1
            description: The state of a Run, mirrored from the ledger.
            properties:
              answer:
                description: The answer, if the run's class is at most the policy's statusMaxClass.
                type: string
              class:
                description: The highest class of the material that the run has seen.
                enum:
                - public
                - internal
                - confidential
                - restricted
                type: string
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
              finishedAt:
                description: When the operator saw the run finish.
                format: date-time
                type: string
              observedGeneration:
                description: The generation that this status describes; -1 until the operator has seen the object.
                format: int64
                type: integer
              phase:
                description: Where the run stands.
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
              refusals:
                description: The number of tool calls that the gate refused.
                format: int64
                maximum: 4294967295
                minimum: 0.0
                type: integer
              run:
                description: The run's id in the ledger, as `aedile logs` and `aedile why` take it.
                type: string
              steps:
                description: The number of model calls so far.
                format: int64
                maximum: 4294967295
                minimum: 0.0
                type: integer
              toolCalls:
                description: The number of tool calls so far.
                format: int64
                maximum: 4294967295
                minimum: 0.0
                type: integer
              workflowSteps:
                description: Where each step of a workflow stands.
                items:
                  description: Where one step of a workflow's run stands.
                  properties:
                    failed:
                      description: How many of them have failed for good.
                      format: int64
                      maximum: 4294967295
                      minimum: 0.0
                      type: integer
                    items:
                      description: The number of its items, if it has forEach.
                      format: int64
                      maximum: 4294967295
                      minimum: 0.0
                      type: integer
                    name:
                      description: The step's name.
                      type: string
                    state:
                      description: Where it stands.
                      enum:
                      - Pending
                      - Running
                      - Waiting
                      - Skipped
                      - Succeeded
                      - Failed
                      - Cancelled
                      type: string
                    succeeded:
                      description: How many of them have succeeded.
                      format: int64
                      maximum: 4294967295
                      minimum: 0.0
                      type: integer
                  required:
                  - name
                  - state
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Run
        type: object
    served: true
    storage: true
    subresources:
      status: {}
