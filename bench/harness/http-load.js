// Sends one request over and over on plain sockets, from a thread of its own. Node's HTTP clients cost more than the
// server under test does, and would hide the difference between two servers.
import { once } from 'node:events';
import { connect } from 'node:net';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { callRate } from './timing.js';

const CONNECTIONS = 32;

/** Gives the answers a second and the number of all answers. Any status but 200 fails it. */
export async function requestRate(url, { method, path, headers, body = '' }, quick) {
  const { host, port } = new URL(url);
  const fields = Object.entries({ ...headers, host, 'content-length': Buffer.byteLength(body) });
  const request = [`${method} ${path} HTTP/1.1`, ...fields.map((field) => field.join(': ')), '', body].join('\r\n');
  const worker = new Worker(new URL(import.meta.url), { workerData: { port, request, quick } });
  return (await once(worker, 'message'))[0];
}

function openConnection(port, request) {
  const socket = connect(port, '127.0.0.1');
  let [missing, answered] = [0];
  socket.on('data', (chunk) => {
    if (missing === 0) {
      const head = chunk.toString('latin1', 0, chunk.indexOf('\r\n\r\n') + 4);
      if (!head.startsWith('HTTP/1.1 200')) throw new Error(`The server answered: ${chunk}`);
      missing = head.length + Number(/content-length: (\d+)/i.exec(head)[1]);
    }
    missing -= chunk.length;
    if (missing === 0) answered();
  });
  return () =>
    new Promise((resolve) => {
      answered = resolve;
      socket.write(request);
    });
}

if (!isMainThread) {
  const { port, request, quick } = workerData;
  const bytes = Buffer.from(request);
  const idle = Array.from({ length: CONNECTIONS }, () => openConnection(port, bytes));
  const call = async () => {
    const send = idle.pop();
    await send();
    idle.push(send);
  };
  parentPort.postMessage(await callRate(call, { callers: CONNECTIONS, quick }));
}
