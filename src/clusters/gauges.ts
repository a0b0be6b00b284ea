import type { Context } from './context.ts';

const PHASES = ['Pending', 'Running', 'Succeeded', 'Failed', 'Unknown'];

/** Every replica reports these, from its own views. */
export function reportViews({ home, fleet, metrics }: Context): void {
  const remotes = () => [...fleet.remotes.values()];
  metrics.gauge('remote_up', () => remotes().map(({ name, unavailable }) => [{ remote: name }, unavailable ? 0 : 1]));
  metrics.gauge('pods', function* () {
    for (const remote of fleet.remotes.keys()) {
      const phases = home.podsOn(remote).map((pod) => pod.status?.phase ?? 'Pending');
      for (const phase of PHASES) yield [{ remote, phase }, phases.filter((each) => each === phase).length];
    }
  });
}
