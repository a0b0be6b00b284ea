import { expect } from 'chai';
import { createProgram } from '../../../src/cli/program.ts';
import { issueTokens } from '../../../src/controllers/dependencies/sources.ts';
import { systemClock } from '../../../src/kube/clock.ts';
import { grantStatus } from '../../../src/translation/status.ts';
import { tokensIn } from '../../../src/translation/tokens.ts';
import { aPod, NOW } from '../../support/objects.ts';

const MINUTE_MS = 60_000;

/** The API server issues a token that lasts an hour. */
async function minutesUntilRenewal(...args) {
  const run = createProgram('spillway').commands.find((command) => command.name() === 'run');
  run.parseOptions(args);
  const pod = aPod({
    volumes: [{ name: 'token', projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } }],
  });
  const keys = tokensIn(pod.spec.volumes).map(({ key }) => key);
  const startMs = Date.now();
  const status = { token: 'token', expirationTimestamp: new Date(startMs + 60 * MINUTE_MS).toISOString() };
  const granted = { ...pod, status: grantStatus(pod, keys, NOW) };
  const { source } = await issueTokens(
    { clock: systemClock, call: async () => ({ status }) },
    granted,
    run.opts().tokenRenewal,
  );
  return Math.round((Date.parse(source) - startMs) / MINUTE_MS);
}

describe("a pod's tokens", () => {
  it('are renewed at half their life', async () => expect(await minutesUntilRenewal()).to.equal(30));

  it('are renewed after --token-renewal only if that is sooner', async () => {
    expect(await minutesUntilRenewal('--token-renewal=5m')).to.equal(5);
    expect(await minutesUntilRenewal('--token-renewal=45m')).to.equal(30);
  });
});
