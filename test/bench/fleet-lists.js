// Serves one remote's pods in pages, as an API server does, and says at /count how often the last page was read.
import express from 'express';
import { PODS_PER_NODE, runningPod } from './fleet-objects.js';

const nodes = Number(process.argv[2]);
const pods = Array.from({ length: nodes * PODS_PER_NODE }, (_, index) => JSON.stringify(runningPod(index, nodes)));
let lists = 0;

const app = express().set('etag', false);
app.get('/api/v1/pods', ({ query }, response) => {
  const from = Number(query.continue ?? 0);
  const to = from + Number(query.limit);
  const metadata = { resourceVersion: '1', continue: to < pods.length ? String(to) : undefined };
  if (!metadata.continue) lists++;
  response.type('json').send(`{"metadata":${JSON.stringify(metadata)},"items":[${pods.slice(from, to).join()}]}`);
});
app.get('/count', (_, response) => response.json(lists));
const server = app.listen(0, '127.0.0.1', () => console.log(server.address().port));
server.keepAliveTimeout = 600_000;
