import { expect } from 'chai';
import { aHome, env, named } from './needs-home.ts';

describe('a remote with a tunnel', () => {
  const opens = (entry) => ({ services: [entry] });

  for (const [host, policy, refusal] of [
    ['web.team.svc.cluster.local', {}],
    ['peers', {}],
    ['outside', {}],
    ['10.96.0.7', {}, /means nothing on a remote/],
    ['postgres', {}, /lists no TCP port/],
    ['sql.db', {}, /not open .* "spillway offload team --service db\/sql"/],
    ['sql.db', opens({ namespace: 'db', name: 'other' }), /not open/],
    ['sql.db', opens({ namespace: 'db', name: 'sql' })],
    ['sql.db', opens({ namespace: 'db' })],
    ['alias', {}, /alias of the Service pg, which is not open/],
    ['kubernetes.default.svc', {}, /apiAccess to Home/],
    ['kubernetes.default.svc', { apiAccess: 'Home' }],
  ] as const)
    it(`${refusal ? 'refuses' : 'takes'} a pod that calls ${host} under ${JSON.stringify(policy)}`, () => {
      const home = aHome(policy, { network: 'Tunnel' });
      const ports = [{ port: 443 }];
      for (const [metadata, spec] of [
        [named('sql', 'db'), { ports }],
        [named('peers'), { clusterIP: 'None', ports }],
        [named('kubernetes', 'default'), { ports }],
      ])
        home.put(home.home.services, { metadata, spec });
      expect(home.refusalOf(env('HOST', host)) ?? '').to.match(refusal ?? /^$/);
    });

  it('refuses a pod whose postStart hook calls a Service, unless it has an init container', () => {
    const { refusalOf } = aHome({}, { network: 'Tunnel' });
    const hooked = (script) => ({
      container: {
        ...env('URL', 'http://web').container,
        lifecycle: { postStart: { exec: { command: ['sh', '-c', script] } } },
      },
    });
    for (const script of ['curl web', 'curl $URL']) expect(refusalOf(hooked(script))).to.include('its postStart hook');
    expect(refusalOf(hooked('touch /tmp/started'))).to.equal(undefined);
    expect(refusalOf({ ...hooked('curl web'), initContainers: [{ name: 'first' }] })).to.equal(undefined);
  });

  it('takes a pod that a Service selects, unless that has a UDP port', () => {
    const home = aHome({}, { network: 'Tunnel' });
    expect(home.refusalOf({ labels: { app: 'web' } })).to.equal(undefined);
    const spec = { selector: { app: 'dns' }, ports: [{ port: 53 }, { port: 53, protocol: 'UDP' }] };
    home.put(home.home.services, { metadata: named('dns'), spec });
    expect(home.refusalOf({ labels: { app: 'dns' } })).to.include('would not carry its UDP');
  });
});
