# The API server enforces this by itself, so it also holds while Spillway is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
  validations:
    - expression: >-
        object.metadata.?annotations[?'spillway.dev/original-scheduling'] ==
        oldObject.metadata.?annotations[?'spillway.dev/original-scheduling'] ||
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:spillway'
      reason: Forbidden
      message: >-
        the annotation spillway.dev/original-scheduling records how the pod was admitted, and cannot be changed,
        added or removed: keep it as it is, or create the pod again
    {{- range list "spillway.dev/reservation" "spillway.dev/gang" }}
    - expression: >-
        !oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{{ . }}') ||
        object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{{ . }}') ||
        request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:spillway'
      reason: Forbidden
      message: >-
        the scheduling gate {{ . }} cannot be removed: Spillway lifts it once there is room for the pod
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  policyName: spillway
  validationActions: [Deny]
