import { KubeClient } from '../../../src/kube/client.ts';
import { Process } from '../process.ts';
import { Random } from '../random.ts';
import { VirtualClock } from '../virtual-clock.ts';
import { Link } from './link.ts';
import { RestApi } from './rest.ts';
import { ApiServer } from './server.ts';

/** An API server with no controllers, and a client for it. Replies take virtual time: use `clock.resolve(promise)`. */
export function anApiServer(seed = 1) {
  const [clock, random] = [new VirtualClock(), new Random(seed)];
  const server = new ApiServer(clock, random);
  const rest = new RestApi(server);
  const link = new Link(clock, random, (request, target) => rest.answer(request, target));
  const process = new Process('client', clock, random);
  const transport = link.connect(process, { cluster: { server: 'https://simulated.invalid' }, user: {} });
  return { clock, server, link, client: new KubeClient(transport, { clock: process }) };
}
