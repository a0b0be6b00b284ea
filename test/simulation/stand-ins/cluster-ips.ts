import { Services } from '../../../src/kube/kinds.ts';
import { withSpec } from '../pods.ts';

/** A Service gets an address unless it asks for one, and keeps it through an update that names none. */
export function allocateClusterIps({ server }) {
  let count = 0;
  server.admitters.push((kind, service, old) => {
    if (kind !== Services || service.spec.clusterIP || service.spec.type === 'ExternalName') return undefined;
    return withSpec(service, { clusterIP: old?.spec.clusterIP ?? `10.96.${++count >> 8}.${count % 256}` });
  });
}
