apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: spillway
  labels: {{- include "spillway.labels" . | nindent 4 }}
  # Without this, AKS rewrites the selectors below, and fights with whoever applies the chart.
  annotations: { admissions.enforcer/disabled: 'true' }
webhooks:
  # For each ClusterOffloading, Spillway adds copies of the pod webhooks, which serve a namespace until it is labelled.
  # These three fail closed. The first serves the offloaded namespaces in which no pod may run at home.
  - name: pods.spillway.dev
    {{- include "spillway.podWebhook" . | nindent 4 }}
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: Exists }
        - { key: spillway.dev/preference, operator: DoesNotExist }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}] }
  - name: required.spillway.dev
    {{- include "spillway.podWebhook" . | nindent 4 }}
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: Exists }
        - { key: spillway.dev/preference, operator: Exists }
    matchConditions:
      # Spillway trusts that annotation once the pod is stored, so a pod that brings its own must not get past.
      - name: depends-on-the-webhook
        expression: >-
          {{- include "spillway.dependsOnWebhook" . | nindent 10 }} ||
          {{- include "spillway.claimsOriginals" . | nindent 10 }}
  - name: forced.spillway.dev
    {{- include "spillway.podWebhook" . | nindent 4 }}
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: DoesNotExist }
    matchConditions:
      - name: has-a-forcing-class
        expression: >-
          {{- include "spillway.isForced" . | nindent 10 }}
  # The pods of these three may run at home, and so are created even while Spillway is down.
  {{- range $name, $preference := dict "local-first" "LocalFirst" "remote-first" "RemoteFirst" }}
  - name: {{ $name }}.spillway.dev
    {{- include "spillway.podWebhook" $ | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    namespaceSelector:
      matchLabels: { spillway.dev/preference: {{ $preference }} }
    matchConditions:
      - name: not-served-above
        expression: >-
          !{{ include "spillway.dependsOnWebhook" $ | indent 10 | trim }}
      {{- if and (eq $preference "LocalFirst") $.Values.scheduler.enabled }}
      # A controller's ordinary pod needs no change, and nobody would read its warnings.
      - name: may-need-a-change
        expression: >-
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) ||
          (object.spec.?priority.orValue(0) > 0 && object.spec.?preemptionPolicy.orValue('') != 'Never') ||
          object.spec.?schedulerName.orValue('default-scheduler') != 'default-scheduler' ||
          {{- include "spillway.isInToolsGroup" $ | nindent 10 }} ||
          object.spec.?affinity.?podAffinity.?requiredDuringSchedulingIgnoredDuringExecution.hasValue() ||
          has(object.spec.schedulingGroup) || has(object.spec.workloadRef) ||
          object.spec.?volumes.orValue([]).exists(v, has(v.persistentVolumeClaim) || has(v.ephemeral)) ||
          {{- include "spillway.needsGuard" $ | nindent 10 }}
      {{- end }}
  {{- end }}
  - name: guard.spillway.dev
    {{- include "spillway.podWebhook" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: DoesNotExist }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}] }
    matchConditions:
      - name: needs-a-guard
        expression: >-
          {{- include "spillway.needsGuard" . | nindent 10 }} ||
          {{- include "spillway.claimsOriginals" . | nindent 10 }}
  - name: reapply.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: { name: spillway, namespace: {{ .Release.Namespace | quote }}, path: /pods }
    rules:
      - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    matchConditions:
      - name: was-rewritten
        expression: >-
          'spillway.dev/original-scheduling' in oldObject.metadata.?annotations.orValue({}) ||
          oldObject.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms
          .orValue([]).exists(t, t.?matchExpressions.orValue([]).exists(e, e.key == 'spillway.dev/virtual-node'))
      - name: changes-the-spec-or-the-originals
        expression: >-
          object.spec != oldObject.spec ||
          ('spillway.dev/original-scheduling' in oldObject.metadata.?annotations.orValue({}) &&
          !('spillway.dev/original-scheduling' in object.metadata.?annotations.orValue({})))
      - name: not-by-spillway
        expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:spillway'
  - name: policies.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig:
      service: { name: spillway, namespace: {{ .Release.Namespace | quote }}, path: /policies }
    rules:
      - { operations: [CREATE, UPDATE], apiGroups: [spillway.dev], apiVersions: ['*'], resources: [namespaceoffloadings] }
    matchConditions:
      - name: is-new-or-inherited-or-becomes-remote-only
        expression: >-
          oldObject == null || (object.?spec.?podOffloadingStrategy.orValue('') == 'Remote' &&
          oldObject.?spec.?podOffloadingStrategy.orValue('') != 'Remote') ||
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'ClusterOffloading')
      - name: not-by-spillway
        expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:spillway'
  - name: cluster-policies.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig:
      service: { name: spillway, namespace: {{ .Release.Namespace | quote }}, path: /cluster-policies }
    rules:
      - { operations: [CREATE, UPDATE], apiGroups: [spillway.dev], apiVersions: ['*'], resources: [clusteroffloadings] }
    matchConditions:
      - name: has-a-new-spec
        expression: oldObject == null || object.?spec != oldObject.?spec
