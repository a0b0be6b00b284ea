import type { Express, RequestHandler } from 'express';
import type { Logger } from '../telemetry/logger.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { createApp } from './requests.ts';

/** What is wrong, or nothing. */
export type Check = () => string | undefined;

const answering =
  (checks: Check[]): RequestHandler =>
  (_, response) => {
    const problems = checks.flatMap((check) => check() ?? []);
    response
      .status(problems.length > 0 ? 503 : 200)
      .type('text')
      .send(`${problems.join('\n') || 'ok'}\n`);
  };

export function operationsApp(metrics: Metrics, checks: { live: Check[]; ready: Check[] }, log: Logger): Express {
  return createApp(log, (app) => {
    app.get('/metrics', async (_, response) => {
      response.set('content-type', metrics.contentType).end(await metrics.text());
    });
    app.get('/healthz', answering(checks.live));
    app.get('/readyz', answering(checks.ready));
  });
}
