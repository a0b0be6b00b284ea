{{- range prepend .Values.runtimeClassAliases "spillway" | uniq }}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: {{ quote . }}
  labels: {{- include "spillway.labels" $ | nindent 4 }}
handler: spillway
scheduling:
  nodeSelector:
    spillway.dev/virtual-node: 'true'
  tolerations:
    - { key: spillway.dev/virtual-node, operator: Exists, effect: NoSchedule }
{{- end }}
