import { expect } from 'chai';
import { Events } from '../../src/kube/kinds.ts';
import type { Tenant } from './offloading.ts';
import { eventually } from './waiting.ts';

const expectEventAmong = ({ lab, namespace }: Tenant, fieldSelector: string, reason: string, message: RegExp) =>
  eventually(async () => {
    const events = await lab.home.client.list(Events, { namespace, fieldSelector });
    const said = events.map((event) => `${event.reason}: ${event.message}`).join('\n');
    expect(
      events.some((event) => event.reason === reason && message.test(event.message ?? '')),
      `an event ${reason} that matches ${message}, among:\n${said}`,
    ).to.equal(true);
  });

/** Expects an event at home about the tenant's object of that name. */
export const expectEvent = (tenant: Tenant, name: string, reason: string, message: RegExp) =>
  expectEventAmong(tenant, `involvedObject.name=${name}`, reason, message);

/** Expects an event at home about any of the tenant's objects, such as a pod whose name a controller has chosen. */
export const expectEventInNamespace = (tenant: Tenant, reason: string, message = /./) =>
  expectEventAmong(tenant, `reason=${reason}`, reason, message);
