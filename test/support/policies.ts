import { selecting } from './builders.ts';

/** A policy's spec, for pods that may run on those remotes and nowhere else. */
export const onlyOn = (...remotes: string[]) =>
  ({ podOffloadingStrategy: 'Remote', clusterSelector: selecting('spillway.dev/cluster', ...remotes) }) as const;

/** A policy's spec, for pods that run on that remote if they can, and otherwise at home. */
export const preferablyOn = (remote: string) =>
  ({ ...onlyOn(remote), podOffloadingStrategy: 'LocalAndRemote', preference: 'RemoteFirst' }) as const;
