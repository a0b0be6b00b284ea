import { expect } from 'chai';
import { metadataAccept } from '../../../src/kube/client.ts';
import { ConfigMaps, pathOf, Pods } from '../../../src/kube/kinds.ts';
import {
  NODE,
  client,
  createMap,
  createPod,
  describeContract,
  namesOf,
  namespace,
  patchStatus,
  remove,
  versionOf,
} from './servers.ts';

describeContract('reads', ({ holds }) => {
  describe('a list', () => {
    holds('comes in pages, which all show the moment of the first', async () => {
      for (const name of ['c', 'a', 'b']) await createPod({}, { name });
      const page = (next) => client.call({ path: pathOf(Pods, { namespace }), query: { limit: 2, continue: next } });
      const first = await page();
      await client.delete(Pods, { namespace, name: 'c' });
      await createPod({}, { name: 'd' });
      const second = await page(first.metadata.continue);
      expect([namesOf(first.items), namesOf(second.items)]).to.deep.equal([['a', 'b'], ['c']]);
      expect(versionOf(second)).to.equal(versionOf(first));
      expect(second.metadata.continue).to.equal(undefined);
    });

    holds('selects by labels and by fields', async () => {
      await createPod({ nodeName: NODE }, { name: 'a', labels: { tier: 'web', app: 'shop' } });
      await createPod({}, { name: 'b', labels: { tier: 'db' } });
      await patchStatus(await createPod({}, { name: 'c', labels: undefined }), { phase: 'Failed' });
      const cases = [
        ['labelSelector', 'tier', 'ab'],
        ['labelSelector', '!tier', 'c'],
        ['labelSelector', 'tier=web', 'a'],
        ['labelSelector', 'tier!=web', 'bc'],
        ['labelSelector', 'tier in (web,db),!app', 'b'],
        ['labelSelector', 'tier notin (db)', 'ac'],
        ['fieldSelector', 'metadata.name=b', 'b'],
        ['fieldSelector', `spec.nodeName=${NODE}`, 'a'],
        ['fieldSelector', 'spec.nodeName=,status.phase!=Failed', 'b'],
      ];
      for (const [type, selector, names] of cases)
        expect(namesOf(await client.list(Pods, { namespace, [type]: selector })).join(''), selector).to.equal(names);
    });

    holds('can be of metadata alone', async () => {
      const { metadata } = await createMap('map', { labels: { ours: 'yes' } });
      const [item] = await client.list(ConfigMaps, { namespace, labelSelector: 'ours', metadataOnly: true });
      expect(item).to.have.all.keys('apiVersion', 'kind', 'metadata');
      expect(item.metadata).to.deep.equal(metadata);
    });
  });

  describe('a watch', () => {
    /** Opens a watch, calls `act`, and returns the first events. */
    async function watched(count, { accept, ...query }, act = async () => {}) {
      const path = pathOf(Pods, { namespace });
      const reply = await client.request({ path, accept, query: { watch: true, ...query } });
      let text = '';
      try {
        await act();
        for await (const chunk of reply.chunks()) if ((text += chunk).split('\n').length > count) break;
      } finally {
        reply.close();
      }
      return text.split('\n', count).map((line) => JSON.parse(line));
    }
    const summaryOf = (events) => events.map(({ type, object }) => `${type} ${object.metadata.name}`);
    const relabel = ({ metadata }, labels) => client.patch(Pods, metadata, { metadata: { labels } });

    holds('begins with what exists, if it is given no version', async () => {
      await relabel(await createPod({}, { name: 'old' }), { app: 'changed' });
      const events = await watched(2, {}, () => createPod({}, { name: 'new' }));
      expect(summaryOf(events)).to.deep.equal(['ADDED old', 'ADDED new']);
    });

    holds('resumes after a version with every later change, and no write that changed nothing', async () => {
      const pod = await createPod();
      const changed = await relabel(pod, { app: 'changed' });
      await relabel(pod, { app: 'changed' });
      const events = await watched(2, { resourceVersion: versionOf(pod) }, () => createPod({}, { name: 'new' }));
      expect(summaryOf(events)).to.deep.equal(['MODIFIED pod', 'ADDED new']);
      expect(events[0].object).to.deep.equal(changed);
    });

    holds('shows a pod as being deleted before it goes, even one that goes at once', async () => {
      const pod = await createPod();
      const events = await watched(2, { resourceVersion: versionOf(pod) }, async () => {
        await remove(Pods, pod);
        await createPod({}, { name: 'new' });
      });
      expect(summaryOf(events)).to.deep.equal(['MODIFIED pod', 'DELETED pod']);
      for (const { object } of events) expect(object.metadata).to.have.property('deletionTimestamp');
    });

    holds('deletes an object that leaves its selector, as it last matched, and adds one that enters', async () => {
      const pod = await createPod();
      const left = await relabel(pod, { app: 'other' });
      await relabel(pod, { app: 'third' });
      await relabel(pod, { app: 'work' });
      const events = await watched(2, { resourceVersion: versionOf(pod), labelSelector: 'app=work' });
      expect(summaryOf(events)).to.deep.equal(['DELETED pod', 'ADDED pod']);
      expect(events[0].object.metadata).to.deep.include({ labels: { app: 'work' }, resourceVersion: versionOf(left) });
    });

    holds('can be of metadata alone', async () => {
      const { metadata } = await createPod();
      const [{ object }] = await watched(1, { accept: metadataAccept('PartialObjectMetadata') });
      expect(object).to.have.all.keys('apiVersion', 'kind', 'metadata');
      expect(object.metadata).to.deep.equal(metadata);
    });
  });
});
