import { collectDefaultMetrics } from 'prom-client';
import { admissionApp } from '../admission/app.ts';
import { WebhookCertificate } from '../admission/certificate.ts';
import { BudgetLine } from '../clusters/budget-line.ts';
import type { Context } from '../clusters/context.ts';
import { identify } from '../clusters/credential.ts';
import { Fleet } from '../clusters/fleet.ts';
import { reportViews } from '../clusters/gauges.ts';
import { Home } from '../clusters/home.ts';
import { extenderApp } from '../extender/app.ts';
import { RetryPrompter } from '../extender/retry.ts';
import { Verbs } from '../extender/verbs.ts';
import { KubeClient } from '../kube/client.ts';
import { EventRecorder } from '../kube/events.ts';
import type { Access } from '../kube/kubeconfig.ts';
import { childOf, pause } from '../kube/pause.ts';
import { runGates } from '../namespaces/gates.ts';
import { runPolicies } from '../namespaces/policies.ts';
import { explainUnasked } from '../namespaces/unasked.ts';
import { runProvider, type ProviderOptions } from '../provider/provider.ts';
import { httpServer, httpsServer, listen, type Address } from '../serving/listen.ts';
import { operationsApp, type Check } from '../serving/operations.ts';
import { messageOf, type Logger } from '../telemetry/logger.ts';
import { Metrics } from '../telemetry/metrics.ts';

export interface ServiceOptions {
  namespace: string;
  extenderAddress: Address;
  webhookAddress: Address;
  metricsAddress: Address;
  nodeAddress?: string;
  kubeletPort: number;
  kubeletSigner?: string;
  /** In milliseconds, as is the next. */
  kubeletCertificateLifetime: number;
  tokenRenewal: number;
  schedulerName: string;
  allowKubeconfigExec?: boolean;
}

const RETRY_MS = 1000;

async function meetHome(client: KubeClient, report: (problem: string) => void, signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      const { gitVersion } = await client.call<{ gitVersion: string }>({ path: '/version' });
      return { id: await identify(client), version: gitVersion };
    } catch (error) {
      report(messageOf(error));
      await pause(RETRY_MS, signal);
    }
  }
  return undefined;
}

function providerOptions(options: ServiceOptions, version: string, log: Logger): ProviderOptions {
  const { nodeAddress: address, kubeletPort: firstPort, kubeletSigner: signer } = options;
  if (!address) log.warn('logs, exec and port-forward will not work without --node-address');
  const kubelet = address
    ? { address, firstPort, signer, certificateLifetimeMs: options.kubeletCertificateLifetime }
    : undefined;
  return { version, kubelet, tokenRenewalMs: options.tokenRenewal };
}

async function serve(access: Access, options: ServiceOptions, log: Logger, signal: AbortSignal): Promise<void> {
  const metrics = new Metrics();
  collectDefaultMetrics({ register: metrics.registry });
  let starting: string | undefined = 'starting';
  const ready: Check[] = [() => starting];
  await listen('metrics', httpServer(operationsApp(metrics, { live: [], ready }, log)), options.metricsAddress, signal);

  const observe = (method: string, code: number) =>
    metrics.count('api_requests_total', { remote: '', method, code: String(code) });
  const client = new KubeClient(access, { signal, observe });
  const identity = await meetHome(
    client,
    (problem) => {
      if (problem !== starting) log.warn({ cause: problem }, 'waiting for home');
      starting = problem;
    },
    signal,
  );
  if (!identity) return;

  starting = "reading home's resources";
  const home = new Home({ client, id: identity.id, namespace: options.namespace, log });
  const fleet = new Fleet({ home, log, allowLocalAccess: options.allowKubeconfigExec ?? false }, metrics);
  const context: Context = {
    home,
    fleet,
    line: new BudgetLine(home, fleet),
    metrics,
    log,
    events: new EventRecorder(client, log),
  };
  const tasks = [home.run(signal), context.events.run(signal)];
  await home.whenSynced(signal);
  if (signal.aborted) return;
  reportViews(context);
  tasks.push(fleet.run(signal), context.line.run(signal));

  const prompter = new RetryPrompter(context);
  const extender = httpServer(extenderApp(context, new Verbs(context, (remote) => prompter.refused(remote))));
  const webhook = httpsServer(admissionApp(context, options.schedulerName || undefined), {});
  const certificate = new WebhookCertificate(context, webhook);
  ready.push(() => certificate.problem);
  await listen('the extender', extender, options.extenderAddress, signal);
  await listen('the webhooks', webhook, options.webhookAddress, signal);
  tasks.push(
    prompter.run(signal),
    certificate.run(signal),
    runPolicies(context, signal),
    runGates(context, signal),
    runProvider(context, providerOptions(options, identity.version, log), signal),
  );
  explainUnasked(context, signal);
  starting = undefined;
  log.info({ home: identity.id }, 'started');
  await Promise.all(tasks);
}

/** Wires the parts together and runs them until the signal. If one fails, all stop. */
export async function runService(
  access: Access,
  options: ServiceOptions,
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const controller = childOf(signal);
  try {
    await serve(access, options, log, controller.signal);
  } finally {
    controller.abort();
  }
}
