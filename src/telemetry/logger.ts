import { pino, stdTimeFunctions, type Logger } from 'pino';
import { escaped } from '../api/text.ts';

export type { Logger };

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** JSON lines on standard error. An error is logged by its message alone, as its fields may hold a request. */
export function createLogger(level: string): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: messageOf },
      hooks: { streamWrite: escaped },
    },
    process.stderr,
  );
}
