import { plain } from '../api/text.ts';

export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { causes?: { reason?: string }[] };
}

/** The API server answered, and said no. */
export class ApiError extends Error {
  readonly code: number;
  readonly reason: string;
  readonly retryAfterMs: number | undefined;
  /** A disruption budget forbids an eviction. Only the status's cause tells that 429 from throttling. */
  readonly isDisruptionBudget: boolean;

  constructor(code: number, status: Status, retryAfterMs?: number) {
    super(typeof status.message === 'string' ? plain(status.message) : `the API server answered HTTP ${code}`);
    this.code = code;
    this.reason = status.reason ?? '';
    this.retryAfterMs = retryAfterMs;
    this.isDisruptionBudget = code === 429 && status.details?.causes?.[0]?.reason === 'DisruptionBudget';
  }
}

/** No answer came, so a write may or may not have happened. */
export class UnreachableError extends Error {}

/** The connection broke before the answer began. The server may well be up. */
export class ResetError extends UnreachableError {}

/** The server sent more than a real cluster does, and reading on could exhaust this process's memory. */
export class TooLargeError extends Error {}

/** A kubeconfig could not be read, or its plugin gave no credential. */
export class CredentialError extends Error {}

/** Whether the error is one that talking to an API server can always bring, and not a fault in Spillway. */
export const isApiFailure = (error: unknown): boolean =>
  [ApiError, UnreachableError, CredentialError, TooLargeError].some((type) => error instanceof type);

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

/** For `.catch()`: these answers become `undefined`, and anything else is thrown on. */
export const ignoring =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };
