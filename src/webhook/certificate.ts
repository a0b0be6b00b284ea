import { createHmac } from 'node:crypto';
import type { Server } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { REPLICA_HOST, WEBHOOK_CA_SECRET, WEBHOOK_CONFIGURATION } from '../api/names.ts';
import type { Secret, WebhookConfiguration } from '../api/objects.ts';
import type { HomeCache } from '../cache/home-cache.ts';
import type { KubeClient } from '../kube/client.ts';
import { systemClock } from '../kube/clock.ts';
import { watch, type ControllerRunner } from '../kube/controller.ts';
import { Informer } from '../kube/informer.ts';
import { Secrets, WebhookConfigurations } from '../kube/kinds.ts';
import { createAuthority, issueCertificate, renewalTimeMs, validityOf, type KeyPair } from '../serving/certificates.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { selectingWebhooksController } from './selecting-webhooks.ts';

const encode = (text: string) => Buffer.from(text).toString('base64');
const decode = (data: string | undefined) => Buffer.from(data ?? '', 'base64').toString();

function hostsOf({ webhooks = [] }: WebhookConfiguration): string[] {
  const hosts = webhooks.map(({ clientConfig: { url, service } }) =>
    url ? String(urlToHttpOptions(new URL(url)).hostname) : `${service?.name}.${service?.namespace}.svc`,
  );
  return [...new Set(hosts), REPLICA_HOST];
}

function isUsable({ cert, key }: KeyPair): boolean {
  try {
    return key !== '' && systemClock.nowMs() < renewalTimeMs(cert);
  } catch {
    return false;
  }
}

interface CertificateParts {
  home: HomeCache;
  homeClient: KubeClient;
  metrics: Metrics;
  log: Logger;
}

/** The replicas share one authority, in a Secret. Each issues its own certificate, and sees that home trusts it. */
export class WebhookCertificate {
  /** It is undefined once the API server can call this replica. */
  problem: string | undefined = 'the webhook has no certificate yet';
  /** Replicas know each other by this. The token is derived from the authority's key, which only they can read. */
  replicaCredential: { ca: string; token: string } | undefined;

  readonly #parts: CertificateParts;
  readonly #configurations: Informer<WebhookConfiguration>;
  #serving: KeyPair | undefined;
  #issuedFor: string | undefined;

  constructor(parts: CertificateParts) {
    this.#parts = parts;
    this.#configurations = new Informer(WebhookConfigurations, {
      log: parts.log,
      fieldSelector: `metadata.name=${WEBHOOK_CONFIGURATION}`,
    });
  }

  async run(server: Server, runner: ControllerRunner, signal: AbortSignal): Promise<void> {
    const { home, homeClient, metrics } = this.#parts;
    metrics.gauge(
      'certificate_expiry_timestamp_seconds',
      () =>
        this.#serving ? [[{ certificate: 'webhook', remote: '' }, validityOf(this.#serving.cert).untilMs / 1000]] : [],
      signal,
    );
    const watching = this.#configurations.run(homeClient, signal);
    await this.#configurations.whenSynced(signal);
    const controller = {
      name: 'webhook-certificate',
      maxRetryMs: 2000,
      watches: [
        watch(this.#configurations, () => WEBHOOK_CONFIGURATION),
        watch(
          home.data.Secret,
          (_, __, key) => key === `${home.namespace}/${WEBHOOK_CA_SECRET}` && WEBHOOK_CONFIGURATION,
        ),
      ],
      resync: { keys: () => WEBHOOK_CONFIGURATION },
      reconcile: () => this.#reconcile(server),
    };
    await Promise.all([
      watching,
      runner.run([controller, selectingWebhooksController(home, homeClient, this.#configurations)], signal),
    ]);
  }

  async #reconcile(server: Server): Promise<number | undefined> {
    const { homeClient: client } = this.#parts;
    const configuration = this.#configurations.get(WEBHOOK_CONFIGURATION);
    if (!configuration) {
      this.problem = `the MutatingWebhookConfiguration ${WEBHOOK_CONFIGURATION} is not installed`;
      return undefined;
    }
    const authority = await this.#authority();
    const hosts = hostsOf(configuration);
    const issuedFor = [authority.cert, ...hosts].join();
    if (!this.#serving || this.#issuedFor !== issuedFor || !isUsable(this.#serving)) {
      this.#serving = await issueCertificate(authority, { commonName: 'spillway-webhook', hosts });
      this.#issuedFor = issuedFor;
      server.setSecureContext(this.#serving);
      const token = createHmac('sha256', authority.key).update(REPLICA_HOST).digest('hex');
      this.replicaCredential = { ca: authority.cert, token };
    }
    const caBundle = encode(authority.cert);
    if (configuration.webhooks?.some(({ clientConfig }) => clientConfig.caBundle !== caBundle)) {
      const webhooks = configuration.webhooks.map((webhook) => ({
        ...webhook,
        clientConfig: { ...webhook.clientConfig, caBundle },
      }));
      this.#configurations.assume(await client.replace(WebhookConfigurations, { ...configuration, webhooks }));
    }
    this.problem = undefined;
    return Math.min(renewalTimeMs(this.#serving.cert), renewalTimeMs(authority.cert)) - systemClock.nowMs();
  }

  async #authority(): Promise<KeyPair> {
    const {
      homeClient: client,
      home: { namespace },
    } = this.#parts;
    const stored = await client.get(Secrets, { namespace, name: WEBHOOK_CA_SECRET });
    const existing = { cert: decode(stored?.data?.['tls.crt']), key: decode(stored?.data?.['tls.key']) };
    if (isUsable(existing)) return existing;
    const authority = await createAuthority('spillway-webhook-ca');
    const data = { 'tls.crt': encode(authority.cert), 'tls.key': encode(authority.key) };
    const secret: Secret = { metadata: { namespace, name: WEBHOOK_CA_SECRET }, ...stored, data };
    // If another replica is first, this conflicts, and the retry takes that one's.
    await (stored ? client.replace(Secrets, secret) : client.create(Secrets, secret));
    return authority;
  }
}
