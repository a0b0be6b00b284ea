import express, { type ErrorRequestHandler, type Express, type RequestHandler } from 'express';
import { systemClock } from '../kube/clock.ts';
import { messageOf, type Logger } from '../telemetry/logger.ts';

const MAX_DEPTH = 64;
/** Parsed JSON takes far more memory than its text when it is all brackets. */
const MAX_CONTAINERS = 4_000_000;

/** The caller is at fault, and the message says how. */
export class BadRequest extends Error {
  readonly status: number;

  constructor(message: string, status = 400) {
    super(message);
    this.status = status;
  }
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\[]{}');

/** Refuses a body that is nested too deeply or has too many objects and lists, before parsing it could do harm. */
function checkNesting(body: Buffer): void {
  let depth = 0;
  let containers = 0;
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === QUOTE) {
      for (at++; at < body.length && body[at] !== QUOTE; at++) if (body[at] === BACKSLASH) at++;
    } else if (byte === OPEN_LIST || byte === OPEN_MAP) {
      if (++depth > MAX_DEPTH) throw new BadRequest(`the body is nested more than ${MAX_DEPTH} levels deep`);
      if (++containers > MAX_CONTAINERS)
        throw new BadRequest(`the body has more than ${MAX_CONTAINERS} objects and lists`, 413);
    } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) {
      depth--;
    }
  }
}

/** Reads the body as JSON, whatever its content type says. */
export function jsonBody(limitBytes: number): RequestHandler {
  const parse = express.json({
    limit: limitBytes,
    type: () => true,
    inflate: false,
    verify: (_, __, body) => checkNesting(body),
  });
  return (request, response, next) => {
    // The parser would read all of it before it refused.
    if (Number(request.headers['content-length']) > limitBytes)
      next(new BadRequest(`the body is larger than ${limitBytes / 2 ** 20} MiB`, 413));
    else parse(request, response, next);
  };
}

/** Reports how long the answer took, reading the body included. */
export function timed(report: (seconds: number) => void): RequestHandler {
  return (_, response, next) => {
    const elapsedMs = systemClock.stopwatch();
    response.once('finish', () => report(elapsedMs() / 1000));
    next();
  };
}

/** An app that answers every fault with JSON which names the cause. */
export function createApp(log: Logger, addRoutes: (app: Express) => void): Express {
  const app = express().disable('x-powered-by').disable('etag');
  addRoutes(app);
  const routes = app.router.stack.flatMap(({ route }) =>
    route ? [{ path: route.path, method: route.stack[0]?.method?.toUpperCase() }] : [],
  );
  app.use(({ method, path }, response) => {
    const allowed = routes.find((route) => route.path === path)?.method;
    if (!allowed)
      throw new BadRequest(`there is no ${path}; the routes are ${routes.map((route) => route.path).join(', ')}`, 404);
    response.set('allow', allowed);
    throw new BadRequest(`${path} takes ${allowed}, not ${method}`, 405);
  });
  const answerFault: ErrorRequestHandler = (err: { status?: number; type?: string }, request, response, _next) => {
    const status = err.status ?? 500;
    if (status === 500) log.error({ err, path: request.path }, 'cannot answer a request');
    if (response.headersSent) return void response.destroy();
    const prefix = err.type === 'entity.parse.failed' ? 'the body is not valid JSON: ' : '';
    response.status(status).json({ Error: prefix + messageOf(err) });
  };
  return app.use(answerFault);
}
