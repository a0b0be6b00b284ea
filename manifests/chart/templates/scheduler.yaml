{{- if .Values.scheduler.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-scheduler
  labels: {{- include "spillway.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:kube-scheduler' }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-volume-scheduler
  labels: {{- include "spillway.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:volume-scheduler' }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: {{ .Release.Namespace | quote }} }
---
# Shipped empty, so that it goes with the release.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: spillway-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: spillway-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "spillway.schedulerConfig" . | nindent 4 }}
{{- end }}
