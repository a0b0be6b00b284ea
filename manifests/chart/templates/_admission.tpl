{{- /* CEL conditions on a new pod, which the webhooks combine. */}}

{{- define "spillway.isForced" -}}
(has(object.spec.runtimeClassName) && (object.spec.runtimeClassName == 'spillway' ||
'spillway.dev/virtual-node' in object.spec.?nodeSelector.orValue({})))
{{- end }}

{{- /* A forced pod, a pod with Spillway's gang or group, and one that names a virtual node mean something else without the webhook. */}}
{{- define "spillway.dependsOnWebhook" -}}
({{ include "spillway.isForced" . }} ||
'spillway.dev/gang-size' in object.metadata.?annotations.orValue({}) ||
object.metadata.?labels[?'spillway.dev/group'].orValue('') != '' ||
object.spec.?nodeName.orValue('').startsWith('spillway-'))
{{- end }}

{{- /* The labels are those of GROUP_LABELS in src/translation/groups.ts. It is for a pod that has an owner. */}}
{{- define "spillway.isInToolsGroup" -}}
['jobset.sigs.k8s.io/jobset-name', 'jobset.sigs.k8s.io/jobset-uid', 'leaderworkerset.sigs.k8s.io/group-key',
'training.kubeflow.org/job-name', 'ray.io/cluster', 'dask.org/cluster-name', 'gateway.dask.org/cluster',
'spark-app-selector'].exists(key, key in object.metadata.?labels.orValue({})) ||
object.metadata.ownerReferences.exists(owner, owner.kind == 'Pod' || (owner.kind == 'Job' && has(object.spec.subdomain))) ||
object.spec.?resourceClaims.orValue([]).exists(claim, has(claim.resourceClaimName))
{{- end }}

{{- define "spillway.claimsOriginals" -}}
'spillway.dev/original-scheduling' in object.metadata.?annotations.orValue({})
{{- end }}

{{- /* Such a pod could take a virtual node unchecked, race home's scheduler, or wait behind a gate that nobody lifts. */}}
{{- define "spillway.needsGuard" -}}
object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'spillway.dev/virtual-node']) ||
object.spec.?schedulerName.orValue('') in ['spillway-scheduler', 'spillway-scheduler-remote'] ||
object.spec.?schedulingGates.orValue([]).exists(gate, gate.name.startsWith('spillway.dev/'))
{{- end }}

{{- define "spillway.podWebhook" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
reinvocationPolicy: IfNeeded
clientConfig:
  service: { name: spillway, namespace: {{ .Release.Namespace | quote }}, path: /pods }
rules:
  - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
{{- end }}
