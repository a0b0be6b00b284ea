import type { Context } from '../clusters/context.ts';
import { runVirtualNodes, type NodeOptions } from './node/virtual-nodes.ts';
import { PodReconciler } from './pods/reconciler.ts';
import { runRemoteStatus } from './remote/status.ts';

export type ProviderOptions = NodeOptions;

/** Plays the kubelet of every virtual node. Each remote has its own queues, so that one in trouble slows no other. */
export async function runProvider(context: Context, options: ProviderOptions, signal: AbortSignal): Promise<void> {
  await Promise.all([
    runVirtualNodes(context, options, signal),
    context.fleet.forEach(signal, (remote, remoteSignal) =>
      Promise.all([
        runRemoteStatus(context, remote, remoteSignal),
        new PodReconciler(context, remote).run(remoteSignal),
      ]),
    ),
  ]);
}
