import { expect } from 'chai';
import { exclusionPatch, reaches } from '../../../../src/commands/doctor/daemon-sets.ts';
import { attempt, isHealthy, ok, problem, shellCommand, warning } from '../../../../src/commands/doctor/findings.ts';
import { judgeProxyFailure } from '../../../../src/commands/doctor/kubelet.ts';
import { describePermissions, shippedPermissions } from '../../../../src/commands/doctor/permissions.ts';
import { judgeReplicas } from '../../../../src/commands/doctor/processes.ts';
import { judgeCondition, judgeExpiry, judgeRenewal } from '../../../../src/commands/doctor/remotes.ts';
import { judgeHomeClasses, judgeRemoteClasses } from '../../../../src/commands/doctor/runtime-classes.ts';
import { judgeInstalled, judgeSkew } from '../../../../src/commands/doctor/versions.ts';
import { formatFindings } from '../../../../src/cli/doctor.ts';
import { ApiError, UnreachableError } from '../../../../src/kube/errors.ts';
import { aCluster, aContainer, aPod, aTerm, oneOf, requiring } from '../../../support/objects.ts';

const VIRTUAL = 'spillway.dev/virtual-node';
const statuses = (results) =>
  [results]
    .flat()
    .map(({ status }) => status)
    .join();

describe('doctor', () => {
  describe('DaemonSets', () => {
    const taints = [VIRTUAL, 'spillway.dev/unreachable'].map((key) => ({ key, effect: 'NoSchedule' }));
    const node = { metadata: { name: 'spillway-east', labels: { [VIRTUAL]: 'true', region: 'eu' } }, spec: { taints } };
    const tolerations = [{ operator: 'Exists' }];
    const cases = [
      ['no toleration', {}, false],
      ['every toleration', { tolerations }, true],
      ['one toleration, in an outage', { tolerations: [{ key: VIRTUAL, operator: 'Exists' }] }, true],
      ['a selector for Linux', { tolerations, nodeSelector: { 'kubernetes.io/os': 'linux' } }, false],
      ['another node by name', { tolerations, nodeName: 'real' }, false],
      ['this node by name', { tolerations, nodeName: 'spillway-east' }, true],
      ['an empty term', { tolerations, affinity: requiring({}) }, false],
      ['a second term that holds', { tolerations, affinity: requiring({}, aTerm(oneOf('region', 'eu'))) }, true],
    ];
    for (const [name, spec, reached] of cases) {
      it(`judges one with ${name as string}, and patches it away`, () => {
        expect(reaches(spec, node)).to.equal(reached);
        const patch = exclusionPatch({ metadata: { name }, spec: { template: { spec } } });
        expect(reaches({ ...spec, ...patch.spec.template.spec }, node)).to.equal(false);
      });
    }
  });

  it('judges version skew', () => {
    const remotes = ['v1.29.9', 'v1.31.0', 'v1.32.4-eks-1', 'v1.35.0', 'v1.36.1+k3s1', 'v1.37.0', 'other'];
    expect(statuses(remotes.map((remote) => judgeSkew('v1.35.2', remote)))).to.equal(
      'problem,problem,warning,ok,ok,warning,unknown',
    );
  });

  it("judges the second scheduler's version, and the command's own", () => {
    const judged = (tag, version) => {
      const containers = [aContainer(), aContainer({}, { image: `example.test/kube-scheduler:${tag}` })];
      const pod = aPod({ containers, metadata: { labels: { 'app.kubernetes.io/version': version } } });
      return statuses(judgeInstalled([pod, pod], 'v1.34.3', '1.0.0'));
    };
    expect(['v1.32.0', 'v1.33.1', 'v1.34.9', 'v1.35.0'].map((tag) => judged(tag, '1.0.0'))).to.deep.equal([
      'problem',
      '',
      '',
      'problem',
    ]);
    expect(judged('v1.34.3', '0.9.0')).to.equal('warning');
  });

  it('judges expiry', () => {
    const results = [undefined, 31, 29, 6, -1].map((days) => judgeExpiry('east', days && days * 86_400_000, 0));
    expect(statuses(results)).to.equal('ok,ok,warning,problem,problem');
    expect(results[4].message).to.equal('it expired at 1969-12-31T00:00:00Z');
  });

  it('finds no fault with a token that renews itself until half of its life has passed', () => {
    const token = { issuedMs: 0, renewalMs: 200_000, lifetimeMs: 600_000 };
    const results = [0, 299_000, 301_000, 600_000].map((nowMs) => judgeRenewal('east', token, nowMs));
    expect(statuses(results)).to.equal('ok,ok,problem,problem');
  });

  it("gives each of a remote's conditions its own remedy", () => {
    const remedy = (reason) =>
      judgeCondition(aCluster({ status: { conditions: [{ type: 'Ready', status: 'False', reason }] } })).remedy;
    expect(remedy('Unreachable')).to.include('API server');
    expect(remedy('Unauthorized')).to.include('spillway remote add east');
    expect(judgeCondition(aCluster()).status).to.equal('problem');
  });

  it('says that a deleted remote waits for its pods, unless it does not answer', () => {
    const judge = (status) => {
      const conditions = [
        { type: 'Ready', status },
        { type: 'Removing', status: 'True', reason: 'PodsRemain' },
      ];
      const cluster = aCluster({ status: { conditions } });
      cluster.metadata.deletionTimestamp = '2030-01-01T00:00:00Z';
      return judgeCondition(cluster);
    };
    expect(judge('True').message).to.include('takes no new pods, and waits');
    expect(judge('True').remedy).to.include('remote remove east --drain');
    expect(judge('False').remedy).to.include('remote remove east --abandon');
  });

  it('takes one unready replica for a warning, and all for a problem', () => {
    const [up, down] = ['True', 'False'].map((status) => aPod({ status: { conditions: [{ type: 'Ready', status }] } }));
    const judged = [[up, up], [up, down], [down], []].map((pods) => statuses(judgeReplicas({ namespace: 'ns' }, pods)));
    expect(judged).to.deep.equal(['ok', 'warning', 'problem', '']);
  });

  describe('RuntimeClasses', () => {
    const aClass = (name, handler, nodeSelector) => ({ metadata: { name }, handler, scheduling: { nodeSelector } });
    const selector = { [VIRTUAL]: 'true' };
    const shipped = aClass('spillway', 'spillway', selector);
    const cases = [
      ['an alias and an ordinary class', [shipped, aClass('liqo', 'spillway', selector), aClass('kata', 'kata')], 'ok'],
      ['no forcing class', [], 'problem'],
      ["another runtime under Spillway's name", [aClass('spillway', 'runc', selector)], 'problem'],
      ['an alias with no selector', [shipped, aClass('far', 'spillway')], 'problem'],
      ['an alias that selects more', [shipped, aClass('far', 'spillway', { ...selector, gpu: 'yes' })], 'warning'],
      ['an alias with the wrong handler', [shipped, aClass('far', 'runc', selector)], 'problem'],
      ["Liqo's own class", [shipped, aClass('liqo', 'liqo')], 'warning'],
    ];
    for (const [name, classes, status] of cases)
      it(`judges ${name as string}`, () => expect(statuses(judgeHomeClasses(classes))).to.equal(status));

    it("compares them with a remote's", () => {
      const cluster = aCluster({ podDefaults: { runtimeClassName: 'gpu' } });
      const home = [shipped, aClass('sandbox', 'kata')];
      expect(statuses(judgeRemoteClasses(home, [aClass('sandbox', 'runc')], cluster))).to.equal('problem,warning');
      expect(statuses(judgeRemoteClasses(home, [aClass('gpu', 'nvidia')], cluster))).to.equal('ok');
    });
  });

  it("tells the kubelet port's failures apart, and from the user's own lack of rights", () => {
    const remedy = (error) => judgeProxyFailure('127.0.0.1:10250', error).remedy;
    expect(remedy(new ApiError(503, { message: 'x509: unknown authority' }))).to.include('--kubelet-signer');
    expect(remedy(new UnreachableError('no answer'))).to.include('firewalls');
    expect(remedy(new ApiError(403, { message: 'Forbidden' }))).to.include('system:kubelet-api-admin');
    expect(() => remedy(new ApiError(403, { reason: 'Forbidden', message: 'not you' }))).to.throw('not you');
  });

  it("reads the shipped roles, in the installation's own namespace", () => {
    const { granted, builtInRoles } = shippedPermissions('elsewhere');
    expect(describePermissions(granted))
      .to.include('update pods/status')
      .and.to.include('leases.coordination.k8s.io in elsewhere')
      .and.to.include('in kube-node-lease')
      .and.not.to.include('spillway-system');
    expect(builtInRoles).to.include('system:kube-scheduler');
  });

  it('is healthy with warnings, but not with a check that could not run', async () => {
    const failed = await attempt('leader', 'home', () => Promise.reject(new ApiError(403, { message: 'forbidden' })));
    expect(failed[0]).to.include({ status: 'unknown', message: 'not checked: forbidden' });
    expect([failed, [ok(''), warning('', '')], [problem('', '')]].map(isHealthy)).to.deep.equal([false, true, false]);
  });

  it('keeps a message to its row, and a command fit to paste', () => {
    const command = shellCommand(['kubectl', "--context=it's  mine"]);
    const text = formatFindings([{ check: 'daemonset', subject: 'a/b', ...problem('x\n\u001b[2Jy', 'run', command) }]);
    expect(text).to.match(/^problem +daemonset +a\/b +x \[2Jy$/m);
    expect(text).to.include("  daemonset a/b: run\n    kubectl '--context=it'\\''s  mine'\n");
  });
});
