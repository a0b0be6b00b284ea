{{- /* `helm upgrade --reuse-values` brings no value that an earlier release lacked, so the defaults are here too. */}}
{{- $gateway := .Values.gateway | default dict }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 2 $gateway }}
  # A gateway goes only once its successor has had time to open its carriers.
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "spillway.gatewaySelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "spillway.gatewayLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: spillway-gateway
      {{- /* A gateway stays on the pod network under `hostNetwork`: only pods call it, and its ports include a node's own. */}}
      {{- $affinity := $gateway.affinity | default .Values.affinity }}
      {{- include "spillway.podSettings" (dict "root" . "selector" "spillway.gatewaySelector" "affinity" $affinity) | nindent 6 }}
      containers:
        - name: gateway
          image: {{ include "spillway.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - gateway
            - --spillway-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            {{- if has "--allow-kubeconfig-exec" .Values.extraArgs }}
            - --allow-kubeconfig-exec
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- $gateway.resources | default (dict "requests" (dict "cpu" "100m" "memory" "128Mi")) | toYaml | nindent 12 }}
          securityContext: {{- include "spillway.containerSecurity" . | nindent 12 }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .Values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.gatewayLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "spillway.gatewaySelector" . | nindent 6 }}
---
# This serves only the metrics. It has the labels by which the ServiceMonitor selects Services.
apiVersion: v1
kind: Service
metadata:
  name: spillway-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  selector: {{- include "spillway.gatewaySelector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
