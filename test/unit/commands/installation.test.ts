import { expect } from 'chai';
import { requireInstalled } from '../../../src/commands/installation.ts';
import { ApiError } from '../../../src/kube/errors.ts';
import { ClusterPolicies, Policies } from '../../../src/kube/kinds.ts';

const home = {
  call: () => Promise.reject(new ApiError(404, {})),
  transport: { access: { cluster: { server: 'https://127.0.0.1:6443' } } },
};
const remedyFor = (kind) => requireInstalled(home, kind).catch(({ message }) => message);

describe('a missing CRD', () => {
  it('is to be applied by hand if an upgrade may have left it out, and otherwise means that Spillway is not installed', async () => {
    expect(await remedyFor(ClusterPolicies)).to.match(/kubectl apply .* manifests\/chart\/crds/);
    expect(await remedyFor(Policies)).to.include('install Spillway there');
  });
});
