/** The API server says no. It is thrown to a stand-in, and becomes a Status for a client. */
export class Refusal extends Error {
  constructor(code, reason, message, details) {
    super(message);
    this.status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason, message, details };
  }
}

export const notFound = (plural, name) => new Refusal(404, 'NotFound', `${plural} "${name}" not found`);
export const forbidden = (plural, name, why) =>
  new Refusal(403, 'Forbidden', `${plural} "${name}" is forbidden: ${why}`);
export const invalid = (kind, name, why) => new Refusal(422, 'Invalid', `${kind} "${name}" is invalid: ${why}`);
export const conflict = (plural, name, why) =>
  new Refusal(409, 'Conflict', `Operation cannot be fulfilled on ${plural} "${name}": ${why}`);

export const STALE = 'the object has been modified; please apply your changes to the latest version and try again';

/** Returns the result, or nothing if the server refuses. */
export function unlessRefused(operation) {
  try {
    return operation();
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
