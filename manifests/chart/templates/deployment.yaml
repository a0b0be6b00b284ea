apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # The webhook fails closed for remote-only pods, forced pods and gang members, so a replica goes only once its
  # successor is ready.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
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
      {{- include "spillway.podSettings" (dict "root" . "selector" "spillway.selector") | nindent 6 }}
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
            {{- if not .Values.scheduler.enabled }}
            - --scheduler-name=
            - --extender-address=:8888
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
          ports:
            - { name: webhook, containerPort: 9443 }
            - { name: metrics, containerPort: 8080 }
            {{- if not .Values.scheduler.enabled }}
            - { name: extender, containerPort: 8888 }
            {{- end }}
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
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "spillway.containerSecurity" . | nindent 12 }}
          {{- if not .Values.scheduler.enabled }}
          volumeMounts:
            - { name: extender-tls, mountPath: /etc/spillway/extender, readOnly: true }
          {{- end }}
        {{- if .Values.scheduler.enabled }}
        - name: scheduler
          image: {{ printf "%s:%s" .Values.scheduler.image.repository (include "spillway.schedulerTag" .) | quote }}
          imagePullPolicy: {{ .Values.scheduler.image.pullPolicy }}
          command: [kube-scheduler, --config=/etc/spillway/scheduler/config.yaml, --secure-port=0]
          # Both probes ask Spillway: a scheduler whose extender is dead would keep its Lease, and block its standby.
          startupProbe:
            httpGet: { path: /healthz, port: 8080 }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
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
