import { join } from 'node:path';
import type { LabFolder } from './folder.ts';
import type { NodeNetwork } from './real-node/network.ts';
import type { Supervisor } from './supervisor.ts';

/** What every part of one lab shares. */
export interface Site {
  /** Each API server logs the requests of Spillway's service accounts. */
  audit?: boolean;
  binDir: string;
  /** The path of CoreDNS, if the real nodes are to serve DNS. */
  coreDns?: string;
  folder: LabFolder;
  supervisor: Supervisor;
  /** By the name of each cluster that gets a real node. */
  networks: Map<string, NodeNetwork>;
}

export const partName = (cluster: string, program: string): string => `${cluster}.${program}`;

export function runBinary(site: Site, name: string, program: string, flags: Record<string, string | number | boolean>) {
  site.supervisor.keepRunning({
    name,
    command: join(site.binDir, program),
    args: Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    // Nothing inherited: etcd refuses to start when a variable repeats a flag, and on Arm without this one.
    env: { ETCD_UNSUPPORTED_ARCH: process.arch },
  });
}
