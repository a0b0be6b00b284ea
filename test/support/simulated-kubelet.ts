// What a test has the lab's simulated kubelet do to a copy, or does in its place.
import { expect } from 'chai';
import type { Pod } from '../../src/api/objects.ts';
import { Pods } from '../../src/kube/kinds.ts';
import type { Lab } from './lab.ts';
import type { Tenant } from './offloading.ts';
import { eventually } from './waiting.ts';

/** Has the kubelet end the copy. Without an exit code, the copy's own annotation decides, and the default is 0. */
export async function finish(lab: Lab, copy: Pod & { cluster: string }, exitCode?: number): Promise<void> {
  const annotations = {
    'lab.spillway.dev/run-for': '1ms',
    ...(exitCode !== undefined && { 'lab.spillway.dev/exit-code': String(exitCode) }),
  };
  await lab.clusters[copy.cluster]!.client.patch(Pods, copy.metadata, { metadata: { annotations } });
}

/** An API server allows a resize only if the kubelet reports the pod's resources, which a simulated one does not. */
export async function reportResources(tenant: Tenant, name: string, resources: object): Promise<void> {
  const { cluster, metadata, status } = await tenant.copy(name);
  const containerStatuses = [{ ...status!.containerStatuses![0], resources }];
  const { client } = tenant.lab.clusters[cluster]!;
  await client.patch(Pods, metadata, { status: { containerStatuses } }, { subresource: 'status' });
  await eventually(async () =>
    expect(await tenant.pod(name)).to.have.nested.property('status.containerStatuses[0].resources'),
  );
}
