// A receiver in a process of its own. It verifies and parses every request, and answers GET with the records that it has.
import { createServer } from 'node:http';
import { Webhook } from 'standardwebhooks';

const verifier = new Webhook(process.env.SECRET);
const seen = new Set();

const server = createServer(async (request, response) => {
  if (request.method === 'POST') {
    const envelopes = verifier.verify(Buffer.concat(await request.toArray()), request.headers);
    for (const { record } of envelopes) seen.add(record.source_id);
  }
  response.end(String(seen.size));
}).listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
