{{- define "spillway.selector" -}}
app.kubernetes.io/name: spillway
{{- end }}

{{- define "spillway.labels" -}}
{{ include "spillway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "spillway.gatewaySelector" -}}
app.kubernetes.io/name: spillway-gateway
{{- end }}

{{- define "spillway.gatewayLabels" -}}
{{ include "spillway.gatewaySelector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- /* A default tag is left out beside a digest, since it may not be the version that the digest pins. */}}
{{- define "spillway.pinnedImage" -}}
{{ .repository }}{{ with .tag }}:{{ . }}{{ end }}@{{ .digest }}
{{- end }}

{{- define "spillway.image" -}}
{{- if .Values.image.digest }}
{{- include "spillway.pinnedImage" .Values.image }}
{{- else }}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}
{{- end }}

{{- define "spillway.schedulerImage" -}}
{{- if .Values.scheduler.image.digest }}
{{- include "spillway.pinnedImage" .Values.scheduler.image }}
{{- else }}
{{- printf "%s:%s" .Values.scheduler.image.repository (include "spillway.schedulerTag" .) }}
{{- end }}
{{- end }}

{{- /* A replica's ports, as YAML. The defaults are here too, because `helm upgrade --reuse-values` brings no new value. */}}
{{- define "spillway.ports" -}}
{{- $given := ternary (.Values.hostPorts | default dict) dict (not (not .Values.hostNetwork)) }}
{{- range $name, $standard := dict "webhook" 9443 "metrics" 8080 "extender" 8888 "kubelet" 10350 }}
{{ $name }}: "{{ dig $name $standard $given | int }}"
{{- end }}
{{- end }}

{{- /* No NetworkPolicy applies on a node's network, so there the metrics port is closed by serving it on loopback. */}}
{{- define "spillway.metricsHost" -}}
{{- if and .Values.hostNetwork .Values.networkPolicy.enabled (not .Values.networkPolicy.exposeHostMetrics) }}127.0.0.1{{ end }}
{{- end }}

{{- /* The given affinity, kept off the virtual nodes. Node selector terms are alternatives, so each gets the requirement. */}}
{{- define "spillway.affinity" -}}
{{- $affinity := deepCopy (.given | default dict) }}
{{- $physical := list
  (dict "key" "spillway.dev/virtual-node" "operator" "DoesNotExist")
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) }}
{{- $nodeAffinity := $affinity.nodeAffinity | default dict }}
{{- $terms := dig "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list $nodeAffinity | default (list dict) }}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $physical) }}
{{- end }}
{{- $_ := set $nodeAffinity "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- $_ := set $affinity "nodeAffinity" $nodeAffinity }}
{{- if not (hasKey $affinity "podAntiAffinity") }}
{{- $apart := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" .ownPods) }}
{{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $apart)) }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}

{{- /* What the pods of both Deployments share. `selector` names the template that selects a pod's own kind. */}}
{{- define "spillway.podSettings" -}}
enableServiceLinks: false
securityContext: {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
priorityClassName: {{ include "spillway.priorityClassName" .root | quote }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $.root.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- $ownPods := dict "matchLabels" (include .selector .root | fromYaml) }}
affinity: {{- include "spillway.affinity" (dict "given" .affinity "ownPods" $ownPods) | nindent 2 }}
{{- with .root.Values.topologySpreadConstraints }}
topologySpreadConstraints:
  {{- range . }}
  - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $ownPods) | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "spillway.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}

{{- /* Vendors add a suffix to the version, as in v1.33.4-eks-1a2b3c, that no upstream image has. */}}
{{- define "spillway.schedulerTag" -}}
{{ .Values.scheduler.image.tag | default (regexFind "^v[0-9]+[.][0-9]+[.][0-9]+" .Capabilities.KubeVersion.Version) | required "cannot tell the cluster's version: set scheduler.image.tag" }}
{{- end }}

{{- define "spillway.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: { qps: 200, burst: 400 }
leaderElection: { leaderElect: true, resourceNamespace: {{ .Release.Namespace | quote }}, resourceName: spillway-scheduler }
# Below 100, a large cluster's scheduler may never look at the virtual nodes.
percentageOfNodesToScore: 100
podMaxBackoffSeconds: 3
profiles:
  # Remote-only pods. These plugins would test them against a virtual node, where the extender tests the real nodes.
  - schedulerName: spillway-scheduler-remote
    plugins:
      multiPoint:
        disabled:
          - name: NodeAffinity
          - name: InterPodAffinity
          - name: PodTopologySpread
          - name: NodePorts
          - name: NodeResourcesFit
          - name: DynamicResources
  # The pods that 0.2.0 and earlier admitted name this profile, and those that still wait may have to run at home.
  - schedulerName: spillway-scheduler
extenders:
  - urlPrefix: http://127.0.0.1:{{ (include "spillway.ports" . | fromYaml).extender }}
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # One point of Spillway's rank outweighs all of the scheduler's own scores together.
    weight: 1000
    nodeCacheCapable: true
    httpTimeout: 10s
{{- end }}
