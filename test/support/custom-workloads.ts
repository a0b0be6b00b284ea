/** Objects of operators' own kinds, each named `demo`, whose pods all have this spec. */
export function customWorkloadsOf(spec) {
  const template = { spec };
  const object = (apiVersion, kind, fields) => ({ apiVersion, kind, metadata: { name: 'demo' }, spec: fields });
  const job = (name, replicas, parallelism) => ({ name, replicas, template: { spec: { parallelism, template } } });
  return {
    JobSet: object('jobset.x-k8s.io/v1alpha2', 'JobSet', {
      replicatedJobs: [job('driver', 1, 1), job('workers', 2, 3)],
    }),
    RayCluster: object('ray.io/v1', 'RayCluster', {
      headGroupSpec: { template },
      workerGroupSpecs: [{ replicas: 2, template }],
    }),
    LeaderWorkerSet: object('leaderworkerset.x-k8s.io/v1', 'LeaderWorkerSet', {
      replicas: 2,
      leaderWorkerTemplate: { size: 3, leaderTemplate: template, workerTemplate: template },
    }),
    PyTorchJob: object('kubeflow.org/v1', 'PyTorchJob', {
      pytorchReplicaSpecs: { Master: { replicas: 1, template }, Worker: { replicas: 3, template } },
    }),
  };
}
