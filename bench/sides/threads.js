// One tenant's large backlog, with and without worker threads.
import { open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { allRows } from './diascope.js';
import config from './threads-config.js';
import { checkRows } from './workload.js';

/** The release has no threads, and refuses the setting. */
const isRelease = import.meta.url.includes('/.cache/release-');

export async function catchUp(database, workload, usesThreads) {
  const threads = usesThreads && !isRelease && { configModule: new URL('./threads-config.js', import.meta.url) };
  const app = await open({ ...config, ...threads, database });
  const time = await seconds(() => app.catchUp());
  const residentMegabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
  checkRows(await allRows(app), workload);
  await app.close();
  return { 'events/s': workload.events / time, 'MB resident': residentMegabytes };
}
