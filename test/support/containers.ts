import { obstacleToContainers } from '../../src/lab/real-node/requirements.ts';

/** Call it first in a suite. Where containers cannot run, the suite is skipped with the reason, or fails in CI. */
export function needsContainers(): void {
  before(function () {
    const obstacle = obstacleToContainers({ kubeProxy: true });
    if (!obstacle) return;
    if (process.env.REQUIRE_CONTAINERS) throw new Error(obstacle);
    console.log(`    skipped: ${obstacle}`);
    this.skip();
  });
}
