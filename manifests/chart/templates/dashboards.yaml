{{- $dashboards := .Values.dashboards | default dict }}
{{- if $dashboards.enabled }}
{{- $selected := $dashboards.labels | default (dict "grafana_dashboard" "1") }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ base $path | trimSuffix ".json" }}-dashboard
  namespace: {{ $dashboards.namespace | default $.Release.Namespace | quote }}
  labels: {{- merge (include "spillway.labels" $ | fromYaml) $selected | toYaml | nindent 4 }}
  {{- with $dashboards.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- ($.Files.Glob $path).AsConfig | nindent 2 }}
{{- end }}
{{- end }}
