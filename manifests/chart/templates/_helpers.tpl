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

{{- define "spillway.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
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
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - { key: spillway.dev/virtual-node, operator: DoesNotExist }
            - { key: type, operator: NotIn, values: [virtual-kubelet] }
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include .selector .root | nindent 14 }}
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
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # One point of Spillway's rank outweighs all of the scheduler's own scores together.
    weight: 1000
    nodeCacheCapable: true
    httpTimeout: 10s
{{- end }}
