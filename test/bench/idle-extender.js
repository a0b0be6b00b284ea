// The baseline: an Express extender that passes every node, and scores each 0.
import express from 'express';

const app = express().use(express.json({ limit: '100mb' }));
app.post('/filter', ({ body }, response) => response.json({ NodeNames: body.NodeNames, FailedNodes: {}, Error: '' }));
app.post('/prioritize', ({ body }, response) => response.json(body.NodeNames.map((Host) => ({ Host, Score: 0 }))));
const server = app.listen(0, '127.0.0.1', () => console.log(server.address().port));
server.keepAliveTimeout = 600_000;
