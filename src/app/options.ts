import { hostname } from 'node:os';
import { format } from 'node:url';
import { DEFAULT_SCHEDULER, REMOTE_PROFILE, SCHEDULER_NAME } from '../api/names.ts';
import type { TlsFiles } from '../extender/server.ts';
import type { KubeletOptions } from '../kubelet/server.ts';
import type { HasExtender } from '../scheduler/standing.ts';
import type { Address } from '../serving/listen.ts';
import type { TunnelSettings } from '../translation/relay.ts';

/** The flags of `spillway run`. */
export interface ServiceOptions extends TunnelSettings {
  namespace: string;
  extenderAddress: Address;
  webhookAddress: Address;
  metricsAddress: Address;
  nodeAddress?: string;
  kubeletPort: number;
  kubeletSigner?: string;
  extenderTls?: TlsFiles;
  /** It is in milliseconds, as are the next three. */
  shutdownDelay: number;
  leaseDuration: number;
  kubeletCertificateLifetime: number;
  tokenRenewal?: number;
  schedulerName: string;
  extenderScheduler?: string[];
  daemonSetController?: string[];
  allowKubeconfigExec?: boolean;
}

export function extenderSchedulersOf({ schedulerName, extenderScheduler = [] }: ServiceOptions): HasExtender {
  const names = new Set([schedulerName || DEFAULT_SCHEDULER, SCHEDULER_NAME, REMOTE_PROFILE, ...extenderScheduler]);
  return ({ spec }) => names.has(spec.schedulerName || DEFAULT_SCHEDULER);
}

export function kubeletOptionsOf(options: ServiceOptions): KubeletOptions | undefined {
  const { nodeAddress: address, kubeletPort: firstPort, kubeletSigner: signer } = options;
  return address
    ? { address, firstPort, signer, certificateLifetimeMs: options.kubeletCertificateLifetime }
    : undefined;
}

/** Where the other replicas reach this one's webhook port. */
export function replicaUrlOf({ webhookAddress: { host }, nodeAddress }: ServiceOptions, port: number): string {
  const isWildcard = !host || host === '0.0.0.0' || host === '::';
  return format({ protocol: 'https', hostname: isWildcard ? (nodeAddress ?? hostname()) : host, port });
}
