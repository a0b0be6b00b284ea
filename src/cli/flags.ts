import { InvalidArgumentError, Option } from 'commander';
import { parseDurationMs } from '../api/duration.ts';
import { messageOf } from '../telemetry/logger.ts';

/** Makes a parser's error read as a usage error that names the flag. */
export function parsedBy<Args extends unknown[], T>(parse: (...args: Args) => T): (...args: Args) => T {
  return (...args) => {
    try {
      return parse(...args);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

function parseTimeoutMs(text: string): number {
  const timeoutMs = parseDurationMs(text);
  if (timeoutMs < 1 || timeoutMs > parseDurationMs('24h')) throw new RangeError('it must be between 1ms and 24h');
  return timeoutMs;
}

/** Its value is in milliseconds. */
export function timeoutOption(description: string, byDefault: string): Option {
  return new Option('--timeout <duration>', description)
    .argParser(parsedBy(parseTimeoutMs))
    .default(parseDurationMs(byDefault), byDefault);
}

export const outputOption = (description: string): Option =>
  new Option('-o, --output <format>', description).choices(['json', 'yaml']);
