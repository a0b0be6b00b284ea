import { setFlagsFromString } from 'node:v8';

/** On a machine with memory to spare, V8 would let the heap grow to four times what is live before it collects. */
export function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=20');
}

/**
 * What a tunnel carries passes through buffers outside the heap, which V8 counts as growth. With a small young
 * generation, cheap collections free them. With a generous limit, the whole heap is not collected every few megabytes.
 */
export function tuneHeapForBuffers(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=300');
}
