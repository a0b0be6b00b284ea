// Which Service a host stands for, as home's DNS would answer it.
import type { Service } from '../../api/objects.ts';
import type { Host } from '../../matching/hosts.ts';
import { isAlias, isApiService, isHeadless } from '../../translation/services.ts';
import type { Call } from './need.ts';

export interface ServiceIndex {
  /** `isSurelyInside` says that the name has `.svc`, so that its namespace matters even before that exists. */
  named: (namespace: string, name: string, isSurelyInside: boolean) => Service | undefined;
  at: (clusterIP: string) => Service | undefined;
}

const ADDRESS = /^[\d.]+$|:/;

/** `labels` end with the Service's name. Before it may stand one pod's hostname, or the port and protocol of an SRV record. */
function callOf(service: Service | undefined, labels: string[], form: Call['form']): Call | undefined {
  const [first = '', ...rest] = labels;
  if (!service || rest.length === 0 || first.startsWith('_')) return service && { service, form };
  return rest.length === 1 && isHeadless(service) ? { service, form, member: first } : undefined;
}

function lookUp(name: string, namespace: string, services: ServiceIndex): Call | undefined {
  if (ADDRESS.test(name)) {
    const service = services.at(name);
    return service && { service, form: 'address' };
  }
  const all = name.split('.');
  // Whatever follows `svc` is the cluster's domain, which an admin can choose.
  const end = all.indexOf('svc', 2);
  const labels = end < 0 ? all : all.slice(0, end);
  if (labels.length > 4) return undefined;
  const [last = '', beforeLast] = labels.toReversed();
  const short = end < 0 ? callOf(services.named(namespace, last, false), labels, 'short') : undefined;
  if (short || beforeLast === undefined) return short;
  return callOf(services.named(last, beforeLast, end >= 0), labels.slice(0, -1), 'qualified');
}

/** The Service that a pod of this namespace reaches under that host, if any. */
export function callTo({ name, isCertain }: Host, namespace: string, services: ServiceIndex): Call | undefined {
  const call = lookUp(name, namespace, services);
  // The word "kubernetes" is a common value of settings, and is seldom meant as a host.
  if (!call || (isApiService(call.service) && name === 'kubernetes' && !isCertain)) return undefined;
  const alias = isAlias(call.service) ? call.service.spec?.externalName : undefined;
  return alias ? { ...call, target: lookUp(alias.replace(/\.$/, ''), namespace, services) } : call;
}
