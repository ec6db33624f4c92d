# Generated from crds/src by: AEDILE_REGENERATE=1 cargo test -p aedile-crds
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: aedile-policy-keys
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - aedile.dev
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - policies
  validations:
  - expression: variables.unknown == ''
    message: the Policy has unknown keys; `aedile policy check` lists them
    messageExpression: '''the Policy has unknown keys:'' + variables.unknown'
  variables:
  - expression: |-
      dyn(object).map(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec', 'status']), ' ' + key).join()
      + (!has(dyn(object).spec) ? '' : dyn(object).spec.map(key, !(key in ['classification', 'exposedMaxClass', 'folders', 'hosts', 'limits', 'mcpServers', 'namespaceSelector', 'packages', 'placement', 'retention', 'runtime', 'search', 'skills', 'statusMaxClass', 'tools', 'webhook']), ' spec.' + key).join()
        + (!has(dyn(object).spec.classification) ? '' : dyn(object).spec.classification.map(key, !(key in ['analyzer', 'default', 'rules']), ' spec.classification.' + key).join()
          + (!has(dyn(object).spec.classification.analyzer) ? '' : dyn(object).spec.classification.analyzer.map(key, !(key in ['class', 'entities', 'language', 'maxClass', 'minScore', 'url']), ' spec.classification.analyzer.' + key).join())
          + (!has(dyn(object).spec.classification.rules) ? '' : dyn(object).spec.classification.rules.transformList(i2, item2, item2.map(key, !(key in ['class', 'detectors', 'paths', 'patterns', 'sealed', 'terms', 'termsFrom']), ' spec.classification.rules[' + string(i2) + '].' + key).join()
            + (!has(item2.termsFrom) ? '' : item2.termsFrom.map(key, !(key in ['secretKeyRef']), ' spec.classification.rules[' + string(i2) + '].termsFrom.' + key).join()
              + (!has(item2.termsFrom.secretKeyRef) ? '' : item2.termsFrom.secretKeyRef.map(key, !(key in ['key', 'name']), ' spec.classification.rules[' + string(i2) + '].termsFrom.secretKeyRef.' + key).join()))).join()))
        + (!has(dyn(object).spec.folders) ? '' : dyn(object).spec.folders.transformList(i1, item1, item1.map(key, !(key in ['class', 'name', 'subPath', 'volume', 'writable']), ' spec.folders[' + string(i1) + '].' + key).join()
          + (!has(item1.volume) ? '' : item1.volume.map(key, !(key in ['configMap', 'hostPath', 'persistentVolumeClaim']), ' spec.folders[' + string(i1) + '].volume.' + key).join()
            + (!has(item1.volume.configMap) ? '' : item1.volume.configMap.map(key, !(key in ['name']), ' spec.folders[' + string(i1) + '].volume.configMap.' + key).join())
            + (!has(item1.volume.hostPath) ? '' : item1.volume.hostPath.map(key, !(key in ['path']), ' spec.folders[' + string(i1) + '].volume.hostPath.' + key).join())
            + (!has(item1.volume.persistentVolumeClaim) ? '' : item1.volume.persistentVolumeClaim.map(key, !(key in ['claimName']), ' spec.folders[' + string(i1) + '].volume.persistentVolumeClaim.' + key).join()))).join())
        + (!has(dyn(object).spec.hosts) ? '' : dyn(object).spec.hosts.transformList(i1, item1, item1.map(key, !(key in ['host', 'maxClass', 'private']), ' spec.hosts[' + string(i1) + '].' + key).join()).join())
        + (!has(dyn(object).spec.limits) ? '' : dyn(object).spec.limits.map(key, !(key in ['budget', 'concurrentRuns', 'costPerDay', 'maxAutonomy', 'requestsPerMinute', 'tokensPerDay', 'workflowBudget']), ' spec.limits.' + key).join()
          + (!has(dyn(object).spec.limits.budget) ? '' : dyn(object).spec.limits.budget.map(key, !(key in ['steps', 'tokens', 'toolCalls', 'wallClock']), ' spec.limits.budget.' + key).join())
          + (!has(dyn(object).spec.limits.workflowBudget) ? '' : dyn(object).spec.limits.workflowBudget.map(key, !(key in ['steps', 'tokens', 'toolCalls', 'wallClock']), ' spec.limits.workflowBudget.' + key).join()))
        + (!has(dyn(object).spec.mcpServers) ? '' : dyn(object).spec.mcpServers.transformList(i1, item1, item1.map(key, !(key in ['class', 'command', 'envFromSecrets', 'folders', 'maxClass', 'name', 'programPaths', 'readOnlyTools', 'timeout', 'tokenSecretRef', 'url']), ' spec.mcpServers[' + string(i1) + '].' + key).join()
          + (!has(item1.tokenSecretRef) ? '' : item1.tokenSecretRef.map(key, !(key in ['key', 'name']), ' spec.mcpServers[' + string(i1) + '].tokenSecretRef.' + key).join())).join())
        + (!has(dyn(object).spec.namespaceSelector) ? '' : dyn(object).spec.namespaceSelector.map(key, !(key in ['matchExpressions', 'matchLabels']), ' spec.namespaceSelector.' + key).join()
          + (!has(dyn(object).spec.namespaceSelector.matchExpressions) ? '' : dyn(object).spec.namespaceSelector.matchExpressions.transformList(i2, item2, item2.map(key, !(key in ['key', 'operator', 'values']), ' spec.namespaceSelector.matchExpressions[' + string(i2) + '].' + key).join()).join()))
        + (!has(dyn(object).spec.packages) ? '' : dyn(object).spec.packages.map(key, !(key in ['trustedKeys']), ' spec.packages.' + key).join())
        + (!has(dyn(object).spec.placement) ? '' : dyn(object).spec.placement.transformList(i1, item1, item1.map(key, !(key in ['allow', 'briefClass', 'class', 'onUnavailable', 'prefer']), ' spec.placement[' + string(i1) + '].' + key).join()).join())
        + (!has(dyn(object).spec.runtime) ? '' : dyn(object).spec.runtime.map(key, !(key in ['image', 'nodeSelector', 'resources', 'supplementalGroups', 'tolerations']), ' spec.runtime.' + key).join()
          + (!has(dyn(object).spec.runtime.resources) ? '' : dyn(object).spec.runtime.resources.map(key, !(key in ['limits', 'requests']), ' spec.runtime.resources.' + key).join())
          + (!has(dyn(object).spec.runtime.tolerations) ? '' : dyn(object).spec.runtime.tolerations.transformList(i2, item2, item2.map(key, !(key in ['effect', 'key', 'operator', 'tolerationSeconds', 'value']), ' spec.runtime.tolerations[' + string(i2) + '].' + key).join()).join()))
        + (!has(dyn(object).spec.search) ? '' : dyn(object).spec.search.map(key, !(key in ['apiKeySecretRef', 'maxClass', 'provider', 'url']), ' spec.search.' + key).join()
          + (!has(dyn(object).spec.search.apiKeySecretRef) ? '' : dyn(object).spec.search.apiKeySecretRef.map(key, !(key in ['key', 'name']), ' spec.search.apiKeySecretRef.' + key).join()))
        + (!has(dyn(object).spec.skills) ? '' : dyn(object).spec.skills.transformList(i1, item1, item1.map(key, !(key in ['configMap', 'name', 'trusted']), ' spec.skills[' + string(i1) + '].' + key).join()).join())
        + (!has(dyn(object).spec.tools) ? '' : dyn(object).spec.tools.map(key, !(key in ['allow', 'ask', 'askTimeout', 'commands', 'deny']), ' spec.tools.' + key).join()
          + (!has(dyn(object).spec.tools.deny) ? '' : dyn(object).spec.tools.deny.transformList(i2, item2, item2.map(key, !(key in ['argument', 'tool']), ' spec.tools.deny[' + string(i2) + '].' + key).join()).join()))
        + (!has(dyn(object).spec.webhook) ? '' : dyn(object).spec.webhook.map(key, !(key in ['consoleUrl', 'phases', 'urlSecretRef']), ' spec.webhook.' + key).join()
          + (!has(dyn(object).spec.webhook.urlSecretRef) ? '' : dyn(object).spec.webhook.urlSecretRef.map(key, !(key in ['key', 'name']), ' spec.webhook.urlSecretRef.' + key).join())))
    name: unknown
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: aedile-policy-keys
spec:
  policyName: aedile-policy-keys
  validationActions:
  - Deny
