// Another user of a server: it writes a row and reads it back, again and again. When asked, it tells how long each took.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '../../dist/interfaces/client/index.js';
import { seconds } from '../harness/timing.js';

const client = createClient({ url: process.argv[2], retries: 0 });
const delays = [];
let isAsked = false;
process.on('message', () => (isAsked = true)).on('disconnect', () => process.exit());

async function writeAndRead(n) {
  const payload = JSON.stringify({ board: -1, owner: `probe ${n}` });
  const { token } = await client.append([{ type: 'bench.board.saved.v1', payload }]);
  assert.equal((await client.table('bench.boards').get({ board: -1 }, { token })).owner, `probe ${n}`);
}

await writeAndRead(-1);
process.send('ready');
for (let n = 0; !isAsked; n++, await sleep(10)) delays.push(1000 * (await seconds(() => writeAndRead(n))));
process.send(delays);
