{{- /* The default is not in values.yaml, since `helm upgrade --reuse-values` would keep an earlier release's empty one. */}}
{{- define "spillway.priorityClassName" -}}
{{ .Values.priorityClassName | default "system-cluster-critical" }}
{{- end }}
{{- $class := include "spillway.priorityClassName" . }}
{{- if and (hasPrefix "system-" $class) (ne .Release.Namespace "kube-system") }}
# Outside kube-system, GKE admits a pod of a system PriorityClass only if a quota in its namespace covers that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: spillway-critical-pods
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  # The limit is out of reach, so that it never blocks a rollout, or other critical pods that share the namespace.
  hard: { pods: 1M }
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [{{ quote $class }}] }
{{- end }}
