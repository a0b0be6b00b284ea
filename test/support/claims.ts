// What a test does and expects with provisioned claims in a lab. The manifests are in volumes.ts.
import { expect } from 'chai';
import { Claims, StorageClasses } from '../../src/kube/kinds.ts';
import { aHomeClass, claimSpec, mounting } from './volumes.ts';
import { consistently, eventually } from './waiting.ts';

/** Home's class `disk` leads to the lab's own class, and so does `kept`, whose volumes are retained. */
export async function addDiskClasses({ home: { client } }) {
  await client.apply(StorageClasses, aHomeClass('disk', 'host-path'));
  await client.apply(StorageClasses, aHomeClass('kept', 'host-path', { reclaimPolicy: 'Retain' }));
}

export const createClaim = ({ lab, namespace }, name, spec = {}) =>
  lab.home.client.create(Claims, {
    metadata: { namespace, name },
    spec: claimSpec({ storageClassName: 'disk', ...spec }),
  });

/** The claims that Spillway has made for the namespace, on every remote. */
export async function remoteClaims({ lab, namespace }) {
  const labelSelector = `spillway.dev/home-namespace=${namespace}`;
  const lists = Object.values(lab.clusters).map(async ({ client, name: cluster }) =>
    (await client.list(Claims, { labelSelector })).map((claim) => ({ ...claim, cluster })),
  );
  return (await Promise.all(lists)).flat();
}

export const expectNoRemoteClaims = (tenant) =>
  eventually(async () => expect(await remoteClaims(tenant)).to.deep.equal([]));

export const expectKept = (tenant, claims) =>
  consistently(
    async () => {
      const found = (await remoteClaims(tenant)).map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp]);
      expect(found).to.deep.equal(claims.map(({ metadata }) => [metadata.uid, undefined]));
    },
    { forMs: 2000 },
  );

/** Runs the pod `pod` with the new claim `data`, and returns the remote claim. */
export async function runWithClaim(tenant, cluster, spec = {}) {
  await createClaim(tenant, 'data', spec);
  await tenant.createPod('pod', mounting('data'));
  await tenant.expectRunsIn('pod', cluster);
  const claims = await remoteClaims(tenant);
  expect(claims.map((claim) => claim.cluster)).to.deep.equal([cluster]);
  return claims[0];
}
