# Shipped empty, so that it goes with the release.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: spillway
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
---
# Spillway fills it. An upgrade leaves alone the fields that are not named here.
apiVersion: v1
kind: Secret
metadata:
  name: spillway-webhook-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "spillway.labels" . | nindent 4 }}
type: Opaque
