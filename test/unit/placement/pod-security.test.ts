import { expect } from 'chai';
import { beyondBaseline } from '../../../src/placement/filters/pod-security.ts';
import { aContainer, aPod } from '../../support/objects.ts';

describe('Baseline pod security', () => {
  const init = (securityContext) => ({ initContainers: [aContainer({}, { securityContext })] });
  for (const [field, spec] of Object.entries({
    hostNetwork: { hostNetwork: true },
    hostPath: { volumes: [{ name: 'v', hostPath: { path: '/' } }] },
    sysctls: { securityContext: { sysctls: [{ name: 'kernel.msgmax' }] } },
    seccompProfile: { securityContext: { seccompProfile: { type: 'Unconfined' } } },
    privileged: init({ privileged: true }),
    capabilities: init({ capabilities: { add: ['NET_ADMIN'] } }),
    seLinuxOptions: init({ seLinuxOptions: { type: 'spc_t' } }),
    hostPort: { containers: [aContainer({}, { ports: [{ hostPort: 80 }] })] },
  })) {
    it(`forbids ${field}`, () => expect(beyondBaseline(aPod(spec))).to.include(field));
  }
  it('allows root with default capabilities', () =>
    expect(beyondBaseline(aPod(init({ runAsUser: 0, capabilities: { add: ['CHOWN'] } })))).to.equal(undefined));
});
