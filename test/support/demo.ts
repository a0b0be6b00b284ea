import { expect } from 'chai';

/** Checks what `spillway demo` printed. */
export function expectDemoStory(stdout: string): void {
  const rows = stdout
    .slice(stdout.search(/^POD +CPU +STATUS +CLUSTER +NODE$/m))
    .split('\n\n')[0]!
    .trim()
    .split('\n')
    .map((line) => line.split(/ +/))
    .map(([pod, , status, cluster, node]) => ({ pod, status, cluster, node }));
  const row = (name: string) => rows.find(({ pod }) => pod === name);
  const burst = rows.filter(({ pod }) => pod!.startsWith('burst-'));

  expect(stdout).to.include('kubelets are simulated');
  expect(burst, stdout).to.have.length(12);
  expect(burst.filter(({ cluster }) => cluster === 'home')).to.have.length(4);
  for (const { status, cluster, node } of burst) {
    expect(status).to.equal('Running');
    expect(node).to.match(new RegExp(`^${cluster}-\\d+$`));
  }
  expect(row('forced')?.cluster).to.be.oneOf(['east', 'west']);
  for (const path of ['The extender chose', 'Spillway bound the others', 'behind a scheduling gate'])
    expect(stdout).to.include(path);
  expect(row('gpu')).to.include({ status: 'Running', node: 'west-gpu' });
  expect(row('claim')).to.include({ status: 'Running', node: 'west-a100' });
  expect(stdout).to.include('a claim on west, whose scheduler gave it the device gpu-0 of west-a100');
  const gang = rows.filter(({ pod }) => pod!.startsWith('gang-')).map(({ status, cluster }) => [status, cluster]);
  expect(gang).to.deep.equal(Array(3).fill(['Running', row('gang-1')?.cluster]));
  expect(stdout).to.include('the gang needs 3 members, and not all exist yet');
  expect(row('too-big')).to.include({ status: 'Pending', cluster: '-' });
  expect(stdout).to.match(/why it waits:\n.*east.*cpu/);
}
