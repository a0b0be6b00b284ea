import { TUNNEL_PORTS } from '../api/tunnel.ts';

/** For each port of a pod or a Service, the port of the gateways or the relays that leads to it. */
export type PortMap = Map<number, number>;

const LONGEST_TEXT = 4096;
const { first, last } = TUNNEL_PORTS;

export const formatPortMap = (ports: PortMap): string => Array.from(ports, (pair) => pair.join(':')).join(',');

/** Whatever is not a pair that Spillway could have written is left out. */
export function parsePortMap(text = ''): PortMap {
  const pairs = Array.from(
    text.slice(0, LONGEST_TEXT).matchAll(/\b(\d{1,5}):(\d{5})\b/g),
    ([, own, given]) => [Number(own), Number(given)] as const,
  );
  return new Map(pairs.filter(([, given]) => given >= first && given <= last));
}

/** Gives out ports in a circle, so that one which has just been freed does not at once lead somewhere else. */
export class PortCircle {
  #next: number;

  /** `start` is from 0 to 1. */
  constructor(start = 0) {
    this.#next = first + Math.floor(start * (last - first));
  }

  take(isTaken: (port: number) => boolean): number | undefined {
    for (let left = last - first; left >= 0; left--) {
      const port = this.#next;
      this.#next = port === last ? first : port + 1;
      if (!isTaken(port)) return port;
    }
    return undefined;
  }
}
