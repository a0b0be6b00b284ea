{{- if .Values.serviceMonitor.enabled }}
{{- if include "spillway.metricsHost" . }}
{{- fail "under hostNetwork the metrics are served on each node's loopback, where the ServiceMonitor cannot reach them. No NetworkPolicy can keep tenants from a node's port, and the metrics name every tenant. To serve them there all the same, set networkPolicy.exposeHostMetrics=true" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "spillway.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "spillway.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The namespace label of the spend counters names the tenant's namespace, not Spillway's.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "spillway.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
