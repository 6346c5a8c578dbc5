// The built CLI as users run it, with its start-up in every figure.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { open } from '../../dist/index.js';
import { median, seconds } from '../harness/timing.js';
import { fill } from './diascope.js';
import { eventAt, TENANTS, TYPE } from './workload.js';

const MAIN = fileURLToPath(new URL('../../dist/interfaces/cli/main.js', import.meta.url));

export async function throughCli(database, events) {
  const cwd = mkdtempSync(join(tmpdir(), 'diascope-bench-'));
  const run = (...args) =>
    execFileSync(process.execPath, [MAIN, ...args, '--db', database], { cwd, stdio: 'pipe', maxBuffer: 2 ** 30 });
  try {
    const lines = Array.from({ length: events }, (_, n) => eventAt(n)).map(({ tenant, data }) =>
      JSON.stringify({ type: TYPE, tenantId: tenant, data }),
    );
    writeFileSync(join(cwd, 'events.ndjson'), lines.join('\n'));
    const importing = await seconds(() => run('import', 'events.ndjson'));
    let exported;
    const exporting = await seconds(() => {
      exported = run('export');
    });
    assert.equal(exported.toString().trim().split('\n').length, events);
    const starts = [];
    for (let n = 0; n < 3; n++) starts.push(await seconds(() => run('status')));
    return {
      'imported/s': events / importing,
      'exported/s': events / exporting,
      'ms for status': median(starts) * 1000,
    };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** The time that loading the library adds to the start of a process. */
export function loading() {
  const script = `const start = performance.now(); await import('${new URL('../../dist/index.js', import.meta.url)}');
    console.log(performance.now() - start)`;
  const load = () => Number(execFileSync(process.execPath, ['--input-type=module', '-e', script]));
  return { 'ms to load': median(Array.from({ length: 5 }, load)) };
}

export async function throughLibrary(database, events) {
  const appending = await seconds(() => fill(database, { events }));
  const app = await open({ database });
  let count = 0;
  const reading = await seconds(async () => {
    for (const tenant of TENANTS)
      for await (const event of app.tenant(tenant).events()) if (JSON.stringify(event)) count++;
  });
  assert.equal(count, events);
  await app.close();
  return { 'imported/s': events / appending, 'exported/s': events / reading };
}
