{{- $ports := include "spillway.ports" . | fromYaml }}
{{- $metricsHost := include "spillway.metricsHost" . }}
{{- $probed := printf "port: %s" $ports.metrics }}
{{- if $metricsHost }}
{{- $probed = printf "host: %s, %s" $metricsHost $probed }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A successor may need the very ports that its predecessor holds, so one replica goes first while the others serve.
  strategy:
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  {{- else }}
  # The webhook fails closed for remote-only pods, forced pods and gang members, so a replica goes only once its
  # successor is ready.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- end }}
  selector:
    matchLabels: {{- include "spillway.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "spillway.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: spillway
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
        {{- if .Values.scheduler.enabled }}
        # kube-scheduler reads its file once.
        spillway.dev/scheduler-config: {{ include "spillway.schedulerConfig" . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: spillway
      {{- include "spillway.podSettings" (dict "root" . "selector" "spillway.selector" "affinity" .Values.affinity) | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: spillway
          image: {{ include "spillway.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --spillway-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            - --shutdown-delay=5s
            - {{ printf "--relay-image=%s" (include "spillway.image" .) | quote }}
            {{- with .Values.clusterDomain }}
            - {{ printf "--cluster-domain=%s" . | quote }}
            {{- end }}
            {{- with .Values.kubelet.signer }}
            - --kubelet-signer={{ . }}
            {{- end }}
            {{- range .Values.extender.schedulerNames }}
            - {{ printf "--extender-scheduler=%s" . | quote }}
            {{- end }}
            {{- range .Values.daemonSetControllers }}
            - {{ printf "--daemon-set-controller=%s" . | quote }}
            {{- end }}
            {{- if .Values.hostNetwork }}
            - --webhook-address=:{{ $ports.webhook }}
            - --metrics-address={{ $metricsHost }}:{{ $ports.metrics }}
            - --kubelet-port={{ $ports.kubelet }}
            {{- if .Values.scheduler.enabled }}
            - --extender-address=127.0.0.1:{{ $ports.extender }}
            {{- end }}
            {{- end }}
            {{- if not .Values.scheduler.enabled }}
            - --scheduler-name=
            - --extender-address=:{{ $ports.extender }}
            - --extender-tls-cert=/etc/spillway/extender/tls.crt
            - --extender-tls-key=/etc/spillway/extender/tls.key
            - --extender-client-ca=/etc/spillway/extender/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- /* On a node's network, Kubernetes reserves these ports, and so gives each replica a node of its own. */}}
          ports:
            - { name: webhook, containerPort: {{ $ports.webhook }} }
            - { name: metrics, containerPort: {{ $ports.metrics }} }
            {{- if or .Values.hostNetwork (not .Values.scheduler.enabled) }}
            - { name: extender, containerPort: {{ $ports.extender }} }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, {{ $probed }} }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, {{ $probed }} }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, {{ $probed }} }
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "spillway.containerSecurity" . | nindent 12 }}
          {{- if or .Values.extraVolumeMounts (not .Values.scheduler.enabled) }}
          volumeMounts:
            {{- if not .Values.scheduler.enabled }}
            - { name: extender-tls, mountPath: /etc/spillway/extender, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
        {{- if .Values.scheduler.enabled }}
        - name: scheduler
          image: {{ include "spillway.schedulerImage" . | quote }}
          imagePullPolicy: {{ .Values.scheduler.image.pullPolicy }}
          command: [kube-scheduler, --config=/etc/spillway/scheduler/config.yaml, --secure-port=0]
          # Both probes ask Spillway: a scheduler whose extender is dead would keep its Lease, and block its standby.
          startupProbe:
            httpGet: { path: /healthz, {{ $probed }} }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, {{ $probed }} }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.scheduler.resources | nindent 12 }}
          securityContext: {{- include "spillway.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - { name: scheduler-config, mountPath: /etc/spillway/scheduler, readOnly: true }
        {{- end }}
      volumes:
        {{- if .Values.scheduler.enabled }}
        - name: scheduler-config
          configMap: { name: spillway-scheduler }
        {{- else }}
        - name: extender-tls
          secret: { secretName: {{ quote .Values.extender.tlsSecret }} }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "spillway.selector" . | nindent 6 }}
