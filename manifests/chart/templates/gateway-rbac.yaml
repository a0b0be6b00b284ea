# A gateway reads what a relay sends, so it may change nothing but Leases and events.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
  {{- with (.Values.serviceAccount | default dict).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-gateway
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
rules:
  - apiGroups: [spillway.dev]
    resources: [remoteclusters, namespaceoffloadings]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [namespaces, pods, services]
    verbs: [list, watch]
  # Its UID is home's identity.
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-gateway
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-gateway }
subjects:
  - { kind: ServiceAccount, name: spillway-gateway, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
rules:
  # These are the remotes' credentials.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-gateway }
subjects:
  - { kind: ServiceAccount, name: spillway-gateway, namespace: {{ .Release.Namespace | quote }} }
