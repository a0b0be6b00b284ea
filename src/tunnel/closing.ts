import { systemClock } from '../kube/clock.ts';

/**
 * Every stream and session is closed through this. Node runs listeners while nghttp2 is in the middle of reading a frame,
 * and a stream that is closed at that moment is freed under it, which corrupts the heap.
 */
export function closeSoon(close: () => void): void {
  systemClock.soon(close);
}
