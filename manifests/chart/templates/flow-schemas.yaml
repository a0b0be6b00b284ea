{{- if dig "enabled" true (.Values.flowSchemas | default dict) }}
# Kubernetes protects only the Leases of nodes and of the accounts in kube-system. Without these schemas, a renewal would
# queue behind Spillway's own writes of pods. Each comes just after the built-in schema that it resembles.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: spillway-leader-election
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: { name: leader-election }
  matchingPrecedence: 250
  distinguisherMethod: { type: ByUser }
  rules:
    # These are the Leases of the leader and of the second scheduler, which shares its account.
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: spillway, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [get, create, update]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: spillway-heartbeats
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: { name: node-high }
  matchingPrecedence: 450
  distinguisherMethod: { type: ByUser }
  rules:
    # If a virtual node's Lease runs out, home marks all of its pods as not Ready.
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: spillway, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [kube-node-lease]
          verbs: [patch]
    # If a gateway's Lease runs out, the leader takes away the endpoints that lead through it.
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: spillway-gateway, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ .Release.Namespace | quote }}]
          verbs: [patch]
{{- end }}
