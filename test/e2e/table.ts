import { expect } from 'chai';
import type { PolicySpec } from '../../src/api/policy.ts';
import { Namespaces, RuntimeClasses } from '../../src/kube/kinds.ts';
import { selecting } from '../support/builders.ts';
import { concurrently } from '../support/concurrently.ts';
import type { Lab } from '../support/lab.ts';
import { aTenant, changeRemote } from '../support/offloading.ts';

const FORCED = { runtimeClassName: 'spillway' };
/** More than home's node has, and less than a remote's. */
const LARGE = { cpu: '5' };
const STRATEGIES = ['Local', 'LocalAndRemote', 'Remote'] as const;

/** Who may go where. `labWith` gives a lab of either install, with those nodes. */
export function placementTable(labWith): void {
  let lab: Lab;
  before(async () => {
    lab = await labWith({
      home: { cpu: 4, labels: { disk: 'ssd' } },
      east: { cpu: 200 },
      west: { cpu: 100, labels: { disk: 'ssd' } },
    });
    await Promise.all([changeRemote(lab, 'east', { region: 'eu' }), changeRemote(lab, 'west', { region: 'us' })]);
  });

  async function expectRow(spec: Partial<PolicySpec>, remotes: string[]) {
    const tenant = await aTenant(lab, spec);
    const strategy = spec.podOffloadingStrategy;
    await Promise.all([
      tenant.createPod('small'),
      tenant.createPod('large', LARGE),
      tenant.createPod('forced', FORCED),
    ]);
    await tenant.expectRunsIn('small', ...(strategy === 'Remote' ? remotes : ['home']));
    await tenant.expectRunsIn('forced', ...remotes);
    if (strategy === 'Local') await tenant.expectWaiting('large', /Insufficient cpu/);
    else await tenant.expectRunsIn('large', ...remotes);
  }

  const rows = STRATEGIES.flatMap((podOffloadingStrategy) => [
    [
      `${podOffloadingStrategy} places small, large and forced pods`,
      () => expectRow({ podOffloadingStrategy }, ['east', 'west']),
    ],
    ...Object.entries({ eu: 'east', us: 'west' }).map(([region, remote]) => [
      `${podOffloadingStrategy} with a clusterSelector for ${region} uses ${remote} alone`,
      () => expectRow({ podOffloadingStrategy, clusterSelector: selecting('region', region) }, [remote]),
    ]),
    [
      `${podOffloadingStrategy} with a clusterSelector that selects nothing sends no pod`,
      async () => {
        const tenant = await aTenant(lab, { podOffloadingStrategy, clusterSelector: selecting('region', 'moon') });
        await Promise.all([tenant.createPod('small'), tenant.createPod('forced', FORCED)]);
        await tenant.expectWaiting('forced', /selector/i);
        if (podOffloadingStrategy === 'Remote') await tenant.expectWaiting('small', /selector/i);
        else await tenant.expectRunsIn('small', 'home');
      },
    ],
  ]);

  describe('by policy', () => {
    concurrently({
      ...Object.fromEntries(rows),

      'no policy keeps ordinary pods at home, even those that do not fit': async () => {
        const tenant = await aTenant(lab);
        await Promise.all([tenant.createPod('small'), tenant.createPod('large', LARGE)]);
        await tenant.expectRunsIn('small', 'home');
        await tenant.expectWaiting('large', /Insufficient cpu/);
      },

      'a forced pod names the missing policy, and runs once there is one': async () => {
        const tenant = await aTenant(lab);
        await tenant.createPod('forced', FORCED);
        await tenant.expectWaiting('forced', /has no NamespaceOffloading policy/);
        await tenant.offload();
        await tenant.expectRunsIn('forced', 'east', 'west');
      },

      'a clusterSelector binds a forced pod that is older than the policy': async () => {
        const tenant = await aTenant(lab);
        await tenant.createPod('forced', FORCED);
        await tenant.expectWaiting('forced', /has no NamespaceOffloading policy/);
        await tenant.offload({ clusterSelector: selecting('region', 'us') });
        await tenant.expectRunsIn('forced', 'west');
      },

      'RemoteFirst sends a pod that fits at home': async () => {
        const tenant = await aTenant(lab, { preference: 'RemoteFirst' });
        await tenant.createPod('small');
        await tenant.expectRunsIn('small', 'east', 'west');
      },

      'RemoteFirst keeps a pod at home that no remote can take': async () => {
        const tenant = await aTenant(lab, { preference: 'RemoteFirst' });
        await tenant.createPod('local', { nodeSelector: { 'kubernetes.io/hostname': 'home-1' } });
        await tenant.expectRunsIn('local', 'home');
      },

      "RemoteFirst sends a pod whose selector matches home's nodes and a remote's, but no virtual node": async () => {
        const tenant = await aTenant(lab, { preference: 'RemoteFirst' });
        await tenant.createPod('small', { nodeSelector: { disk: 'ssd' } });
        await tenant.expectRunsIn('small', 'west');
      },

      'any RuntimeClass with the handler spillway forces a pod': async () => {
        const shipped = await lab.home.client.get(RuntimeClasses, { name: 'spillway' });
        await lab.home.client.apply(RuntimeClasses, { ...shipped, metadata: { name: 'liqo' } });
        const tenant = await aTenant(lab);
        await tenant.createPod('forced', { runtimeClassName: 'liqo' });
        await tenant.expectWaiting('forced', /has no NamespaceOffloading policy/);
        await tenant.offload({ podOffloadingStrategy: 'Local' });
        await tenant.expectRunsIn('forced', 'east', 'west');
        expect((await tenant.copy('forced')).spec).not.to.have.property('runtimeClassName');
      },
    });
  });

  describe("by a remote's namespaceSelector", () => {
    before(() =>
      Promise.all(
        ['east', 'west'].map((name) =>
          changeRemote(lab, name, { guarded: 'true' }, { namespaceSelector: { matchLabels: { [name]: 'yes' } } }),
        ),
      ),
    );

    concurrently(
      Object.fromEntries(
        STRATEGIES.map((podOffloadingStrategy) => [
          `${podOffloadingStrategy} sends nothing until a remote admits the namespace`,
          async () => {
            const tenant = await aTenant(lab, { podOffloadingStrategy });
            const pods = Object.entries({ forced: FORCED, ...(podOffloadingStrategy !== 'Local' && { large: LARGE }) });
            for (const [name, options] of pods) await tenant.createPod(name, options);
            for (const [name] of pods) await tenant.expectWaiting(name, /namespaceSelector does not admit/);
            await lab.home.client.patch(
              Namespaces,
              { name: tenant.namespace },
              { metadata: { labels: { west: 'yes' } } },
            );
            for (const [name] of pods) await tenant.expectRunsIn(name, 'west');
          },
        ]),
      ),
    );
  });
}
