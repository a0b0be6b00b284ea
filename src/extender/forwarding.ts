// A replica that does not lead forwards its questions about remotes to the one that does, at the leader's webhook port.
import { timingSafeEqual } from 'node:crypto';
import type { Express, RequestHandler } from 'express';
import { z } from 'zod';
import { REPLICA_HOST } from '../api/names.ts';
import { podSchema } from '../api/pod-schema.ts';
import { KubeClient } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import type { LeaderAddress } from '../kube/election.ts';
import { hasCode } from '../kube/errors.ts';
import type { Connect } from '../kube/transport.ts';
import type { FilterAnswer, FilterRequest, Leader } from '../scheduler/protocol.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { BadRequest, jsonBody } from '../serving/requests.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { checked } from './protocol.ts';

/** kube-scheduler asks about one pod at a time, so all others wait for as long as this does. */
const TIMEOUT_MS = 2000;
/** A pod is at most 3 MiB. */
const MAX_BODY_BYTES = 4 * 2 ** 20;

const requestSchema = z.object({ pod: podSchema, remotes: z.array(z.string()), hasRoomAtHome: z.boolean() });

/** What the replicas share, and nobody else has. */
export interface ReplicaCredential {
  /** The authority of every replica's serving certificate, in PEM. */
  ca: string;
  token: string;
}

export interface ForwardingParts {
  /** This replica's scheduler, while it leads. */
  scheduler: () => Pick<Scheduler, 'filter' | 'rank'> | undefined;
  /** The other replica that leads, if one does. */
  leader: () => LeaderAddress | undefined;
  credential: () => ReplicaCredential | undefined;
  clock: Clock;
  connect: Connect;
  metrics: Metrics;
  log: Logger;
}

/** Adds the leader's side to an app that is served over TLS. */
export function addLeaderRoutes(
  app: Express,
  { scheduler, credential }: Pick<ForwardingParts, 'scheduler' | 'credential'>,
): void {
  const authenticate: RequestHandler = ({ headers }, _, next) => {
    const token = credential()?.token;
    const [given, wanted] = [Buffer.from(headers.authorization ?? ''), Buffer.from(`Bearer ${token}`)];
    const isReplica = token && given.length === wanted.length && timingSafeEqual(given, wanted);
    next(isReplica ? undefined : new BadRequest("only Spillway's own replicas may call this", 401));
  };
  for (const verb of ['filter', 'rank'] as const) {
    app.post(`/leader/${verb}`, authenticate, jsonBody(MAX_BODY_BYTES), async ({ body }, response) => {
      const answer = await scheduler()?.[verb](checked<FilterRequest>(requestSchema, body, 'the request'));
      if (!answer) throw new BadRequest('this replica does not lead', 503);
      response.json(answer);
    });
  }
}

/** Reaches the scheduler, whether it is in this process or in another replica. */
export class LeaderLink implements Leader {
  readonly #parts: ForwardingParts;
  #connection: { key: string; client: KubeClient } | undefined;
  /** A leader that has failed to answer is not asked again until it has renewed its Lease. */
  #failedRenewal: string | undefined;

  constructor(parts: ForwardingParts) {
    this.#parts = parts;
  }

  async filter(request: FilterRequest): Promise<FilterAnswer | undefined> {
    return this.#parts.scheduler()?.filter(request) ?? this.#forward('filter', request);
  }

  async rank(request: FilterRequest): Promise<string[] | undefined> {
    return this.#parts.scheduler()?.rank(request) ?? this.#forward('rank', request);
  }

  async #forward<Answer>(verb: string, body: FilterRequest): Promise<Answer | undefined> {
    const { metrics, log } = this.#parts;
    const [leader, credential] = [this.#parts.leader(), this.#parts.credential()];
    if (!leader || !credential || leader.renewal === this.#failedRenewal) {
      metrics.count('forwarded_requests_total', { result: 'noLeader' });
      return undefined;
    }
    try {
      const answer = await this.#clientFor(leader, credential).call<Answer>({
        method: 'POST',
        path: `/leader/${verb}`,
        body,
      });
      metrics.count('forwarded_requests_total', { result: 'answered' });
      return answer;
    } catch (err) {
      // Any other answer comes from a live leader, and concerns this one pod.
      if (hasCode(err, 400, 413, 500)) throw err;
      this.#failedRenewal = leader.renewal;
      metrics.count('forwarded_requests_total', { result: 'failed' });
      log.warn({ err, leader: leader.url }, 'cannot reach the leader');
      return undefined;
    }
  }

  #clientFor({ url }: LeaderAddress, { ca, token }: ReplicaCredential): KubeClient {
    const key = `${url} ${token}`;
    if (this.#connection?.key === key) return this.#connection.client;
    this.#connection?.client.transport.disconnect();
    const { connect, clock } = this.#parts;
    const cluster = { server: url, 'certificate-authority-data': btoa(ca), 'tls-server-name': REPLICA_HOST };
    const client = new KubeClient(connect({ cluster, user: { token } }), { clock, timeoutMs: TIMEOUT_MS });
    this.#connection = { key, client };
    return client;
  }
}
