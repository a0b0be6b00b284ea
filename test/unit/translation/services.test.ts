import { expect } from 'chai';
import { localCopy, routedCopy, selectsPod, sliceCopy } from '../../../src/translation/services.ts';
import { stored } from '../../support/objects.ts';

const place = { homeId: 'home', remote: 'east', namespace: 'there' };
const metadata = { name: 'web', namespace: 'team' };
const selector = { app: 'web' };

describe('Services', () => {
  for (const [name, spec, selects] of [
    ['a matching selector', { selector }, true],
    ['another selector', { selector: { app: 'db' } }, false],
    ['an empty selector', { selector: {} }, false],
    ['an ExternalName', { selector, type: 'ExternalName' }, false],
  ] as const) {
    it(`${name} ${selects ? 'selects' : 'does not select'} the pod`, () =>
      expect(selectsPod({ metadata, spec }, selector)).to.equal(selects));
  }

  it("a headless copy selects only this home's pods", () => {
    expect(stored(localCopy({ metadata, spec: { clusterIP: 'None', selector } }, place).spec)).to.deep.equal({
      clusterIP: 'None',
      selector: { app: 'web', 'spillway.dev/home': 'home' },
    });
  });

  it('a copy for an Isolated remote has an address of its own there, and no way in from outside', () => {
    const spec = { type: 'LoadBalancer', clusterIP: '192.0.2.1', selector, ports: [{ port: 80, nodePort: 30080 }] };
    expect(stored(localCopy({ metadata, spec }, place).spec)).to.deep.equal({
      selector: { app: 'web', 'spillway.dev/home': 'home' },
      ports: [{ port: 80 }],
    });
  });

  it('a Routed copy has no selector, no address of home and no way in from outside', () => {
    const spec = {
      type: 'LoadBalancer',
      clusterIP: '192.0.2.1',
      externalIPs: ['192.0.2.2'],
      selector,
      ports: [{ port: 80, nodePort: 30080 }],
    };
    expect(stored(routedCopy({ metadata, spec }, place).spec)).to.deep.equal({ ports: [{ port: 80 }] });
  });

  it("a slice loses home's nodes, zones and pods", () => {
    const kept = { addresses: ['192.0.2.3'], conditions: { ready: true }, hostname: 'web-0' };
    const endpoints = [{ ...kept, nodeName: 'home-1', zone: 'a', targetRef: { name: 'web-0' } }];
    expect(sliceCopy({ metadata, addressType: 'IPv4', endpoints }, place).endpoints).to.deep.equal([kept]);
  });
});
