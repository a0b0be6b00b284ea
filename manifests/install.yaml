apiVersion: v1
kind: Namespace
metadata:
  name: spillway-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway
  namespace: spillway-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway
rules:
  - apiGroups: [spillway.dev]
    resources: [remoteclusters, namespaceoffloadings]
    verbs: [get, list, watch]
  - apiGroups: [spillway.dev]
    resources: [remoteclusters]
    verbs: [patch]
  - apiGroups: [spillway.dev]
    resources: [remoteclusters/status, namespaceoffloadings/status]
    verbs: [update]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [update]
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  - apiGroups: ['']
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [spillway]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: spillway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway
  namespace: spillway-system
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create]
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [spillway-webhook-ca]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway
  namespace: spillway-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: spillway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-node-leases
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-node-leases
  namespace: kube-node-lease
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-node-leases }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: spillway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-scheduler
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:kube-scheduler' }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: spillway-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-volume-scheduler
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:volume-scheduler' }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: spillway-system }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: spillway-scheduler
  namespace: spillway-system
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection: { qps: 200, burst: 400 }
    leaderElection: { leaderElect: true, resourceNamespace: spillway-system, resourceName: spillway-scheduler }
    # Below 100, a large cluster's scheduler may never look at the virtual nodes.
    percentageOfNodesToScore: 100
    podMaxBackoffSeconds: 3
    profiles:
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
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: spillway
handler: spillway
scheduling:
  nodeSelector:
    spillway.dev/virtual-node: 'true'
  tolerations:
    - { key: spillway.dev/virtual-node, operator: Exists, effect: NoSchedule }
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: spillway
webhooks:
  - name: pods.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: spillway-system, path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: Exists }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [spillway-system] }
  - name: forced.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: spillway-system, path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: DoesNotExist }
    matchConditions:
      - name: has-a-forcing-class
        expression: >-
          has(object.spec.runtimeClassName) && (object.spec.runtimeClassName == 'spillway' ||
          (has(object.spec.nodeSelector) && 'spillway.dev/virtual-node' in object.spec.nodeSelector))
  - name: guard.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: spillway-system, path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: DoesNotExist }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [spillway-system] }
    matchConditions:
      - name: tolerates-virtual-nodes
        expression: >-
          has(object.spec.tolerations) && object.spec.tolerations.exists(t,
          !has(t.key) || t.key == '' || t.key == 'spillway.dev/virtual-node')
  - name: reapply.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: { name: spillway, namespace: spillway-system, path: /pods }
    rules:
      - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    matchConditions:
      - name: was-rewritten
        expression: >-
          has(oldObject.metadata.annotations) && 'spillway.dev/original-scheduling' in oldObject.metadata.annotations
      - name: changes-the-spec-or-the-originals
        expression: >-
          object.spec != oldObject.spec || !has(object.metadata.annotations) ||
          !('spillway.dev/original-scheduling' in object.metadata.annotations)
      - name: not-by-spillway
        expression: request.userInfo.username != 'system:serviceaccount:spillway-system:spillway'
  - name: policies.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig:
      service: { name: spillway, namespace: spillway-system, path: /policies }
    rules:
      - { operations: [CREATE], apiGroups: [spillway.dev], apiVersions: ['*'], resources: [namespaceoffloadings] }
