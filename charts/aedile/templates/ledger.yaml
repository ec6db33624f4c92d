{{- $storage := .Values.ledger.storage }}
{{- $postgres := .Values.ledger.postgres.secretName }}
{{- $certificate := include "aedile.tlsSecret" (list . "ledger") }}
{{- if and (gt (int .Values.ledger.replicas) 1) (not $postgres) }}
{{- fail "ledger.replicas above 1 needs ledger.postgres.secretName: SQLite has one writer" }}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  name: aedile-ledger
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
  {{- with .Values.ledger.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.ledger.service.type }}
  selector: {{- include "aedile.selector" "ledger" | nindent 4 }}
  ports:
    - {name: api, port: 8443, targetPort: api}
---
# Its claim is not part of the release, so the log survives an uninstall.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: aedile-ledger
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.ledger.replicas }}
  serviceName: aedile-ledger
  # Otherwise a pod that never became ready, as with a wrong image, blocks the upgrade that fixes it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "aedile.selector" "ledger" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "aedile.selector" "ledger" | nindent 8 }}
    spec:
      {{- include "aedile.pod" (list . "ledger" .Values.ledger) | nindent 6 }}
      containers:
        - name: ledger
          args:
            - ledger
            - serve
            {{- if not $postgres }}
            - --data=/var/lib/aedile
            {{- end }}
            - --keys=/var/run/aedile/keys
            {{- if $certificate }}
            - --certificate=/var/run/aedile/certificate
            {{- end }}
            - --namespace={{ .Release.Namespace }}
          ports:
            - {name: api, containerPort: 8443}
            - {name: metrics, containerPort: 9090}
          env:
            - {name: AEDILE_LOG, value: {{ include "aedile.logFilter" . | quote }}}
            {{- if $postgres }}
            - name: AEDILE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ $postgres | quote }}, key: url}
            {{- end }}
          volumeMounts:
            {{- if $postgres }}
            - {name: postgres, mountPath: /var/run/aedile/postgres, readOnly: true}
            {{- else }}
            - {name: data, mountPath: /var/lib/aedile}
            {{- end }}
            - {name: keys, mountPath: /var/run/aedile/keys, readOnly: true}
            {{- if $certificate }}
            - {name: certificate, mountPath: /var/run/aedile/certificate, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
          {{- include "aedile.container" (list . .Values.ledger) | nindent 10 }}
          {{- include "aedile.probes" . | nindent 10 }}
      volumes:
        # The operator makes this Secret when it first starts.
        - name: keys
          secret: {secretName: aedile-keys, defaultMode: 0440}
        {{- if $certificate }}
        - name: certificate
          secret: {secretName: {{ $certificate | quote }}, defaultMode: 0440}
        {{- end }}
        - name: tmp
          emptyDir: {}
  {{- if $postgres }}
        - name: postgres
          secret:
            secretName: {{ $postgres | quote }}
            optional: true
            items: [{key: ca.crt, path: ca.crt}]
  {{- else if $storage.existingClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $storage.existingClaim | quote }}}
  {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ $storage.size | quote }}}
  {{- end }}
