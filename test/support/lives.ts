import { expect } from 'chai';
import { consistently, eventually } from './waiting.ts';

/** What would differ had the pods, or their copies, been replaced, restarted or deleted. */
export async function livesOf(tenant) {
  return [...(await tenant.pods()), ...(await tenant.copies())].map(({ metadata, status }) => ({
    uid: metadata.uid,
    deleted: metadata.deletionTimestamp,
    phase: status.phase,
    containers: status.containerStatuses?.map(({ state, restartCount }) => ({ state, restartCount })),
  }));
}

/** The tenant's pods and copies stay as `livesOf` found them earlier. */
export const expectUntouched = (tenant, lives, period?) =>
  consistently(async () => expect(await livesOf(tenant)).to.deep.equal(lives), period);

/** `read` keeps giving the pods with these UIDs, in this order, and each of them runs and is not being deleted. */
export const expectStillRunning = (read, uids, period?) =>
  consistently(async () => {
    const states = (await read()).map(({ metadata, status }) => [
      metadata.uid,
      status?.phase,
      metadata.deletionTimestamp,
    ]);
    expect(states).to.deep.equal(uids.map((uid) => [uid, 'Running', undefined]));
  }, period);

export const expectRunning = (tenant, count) =>
  eventually(async () => {
    const pods = await tenant.pods();
    expect(pods.map(({ status }) => status.phase)).to.deep.equal(Array(count).fill('Running'));
    return pods;
  });
