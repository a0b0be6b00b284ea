import type { Call, KubeClient } from './client.ts';

/** Makes a call for the time that its answer states, in whole seconds. A server that states none is taken to agree with us. */
export async function serverTimeMsOf(client: KubeClient, call: Call): Promise<number> {
  const reply = await client.request(call);
  await reply.text().catch(() => {});
  return Date.parse(reply.headers.date ?? '') || client.clock.nowMs();
}
