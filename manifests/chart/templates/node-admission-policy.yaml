# Deleting a node deletes its pods. The API server enforces this by itself, so it also holds while Spillway is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway-virtual-nodes
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  # Once the CRD has gone the policy cannot be evaluated, and must then refuse nothing.
  failurePolicy: Ignore
  paramKind: { apiVersion: spillway.dev/v1alpha1, kind: RemoteCluster }
  matchConstraints:
    objectSelector:
      matchExpressions: [{ key: spillway.dev/virtual-node, operator: Exists }]
    resourceRules:
      - { operations: [DELETE], apiGroups: [''], apiVersions: [v1], resources: [nodes] }
  matchConditions:
    - name: not-by-spillway
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:spillway'
  validations:
    # "remote remove --abandon" deletes the node itself if Spillway is down.
    - expression: >-
        oldObject.metadata.name != 'spillway-' + params.metadata.name ||
        (has(params.metadata.deletionTimestamp) &&
        params.metadata.?annotations[?'spillway.dev/abandon'].orValue('') == 'true')
      reason: Forbidden
      messageExpression: >-
        'deleting this virtual node would delete every pod that runs on the RemoteCluster ' + params.metadata.name +
        ': to remove both, run "spillway remote remove ' + params.metadata.name + '"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway-virtual-nodes
  labels: {{- include "spillway.labels" . | nindent 4 }}
spec:
  policyName: spillway-virtual-nodes
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
  validationActions: [Deny]
