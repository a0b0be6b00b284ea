{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [spillway, spillway-gateway] }
  policyTypes: [Ingress]
  ingress:
    # Every other port stays open: the API server and home's scheduler call from addresses that no selector can name.
    - ports:
        - { port: 1, endPort: 8079 }
        - { port: 8081, endPort: 65535 }
    # These are for a network plugin that ignores endPort: the webhook, the extender, and one for each remote.
    - ports:
        {{- range concat (list 9443 8888) (untilStep 10250 10282 1) }}
        - { port: {{ . }} }
        {{- end }}
    # A node's own probes are always let through.
    - ports:
        - { port: 8080 }
      from:
        - namespaceSelector:
            matchExpressions:
              - { key: spillway.dev/offloading, operator: DoesNotExist }
        {{- range .Values.networkPolicy.metricsFrom }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
