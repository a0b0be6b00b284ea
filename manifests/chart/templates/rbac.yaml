apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount | default dict).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway
  labels: {{- include "spillway.labels" . | nindent 4 }}
rules:
  - apiGroups: [spillway.dev]
    resources: [remoteclusters, namespaceoffloadings, clusteroffloadings]
    verbs: [get, list, watch]
  # These are the policies that a ClusterOffloading gives to its namespaces.
  - apiGroups: [spillway.dev]
    resources: [namespaceoffloadings]
    verbs: [create, update, delete]
  - apiGroups: [spillway.dev]
    resources: [remoteclusters]
    verbs: [patch]
  - apiGroups: [spillway.dev]
    resources: [remoteclusters/status, namespaceoffloadings/status, clusteroffloadings/status]
    verbs: [update]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [update]
  - apiGroups: ['']
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  - apiGroups: ['']
    resources: [services, serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [spillway]
    verbs: [get, list, watch, update]
  {{- with .Values.kubelet.signer }}
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get]
  {{- if $.Values.kubelet.approve }}
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [{{ quote . }}]
    verbs: [approve]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway
  labels: {{- include "spillway.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
rules:
  # These are the webhooks' CA, and the remotes' credentials, whose tokens Spillway renews.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # Each of these stands for the address of one pod behind a tunnel.
  - apiGroups: ['']
    resources: [services]
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: {{ .Release.Namespace | quote }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-node-leases
  namespace: kube-node-lease
  labels: {{- include "spillway.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-node-leases
  namespace: kube-node-lease
  labels: {{- include "spillway.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-node-leases }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: {{ .Release.Namespace | quote }} }
---
# Whoever has the built-in view, edit or admin role in a namespace may read its policy, but not change it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-view
  labels:
    {{- include "spillway.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [spillway.dev]
    resources: [namespaceoffloadings]
    verbs: [get, list, watch]
