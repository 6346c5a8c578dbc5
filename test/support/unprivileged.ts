import { execFileSync } from 'node:child_process';
import { chownSync } from 'node:fs';

/** Spawn options for a server that refuses to run as root. Under root, `directory` is handed to `nobody`. */
export function unprivileged(directory: string): { cwd: string; uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return { cwd: directory };
  const id = (flag: string): number => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  const [uid, gid] = [id('-u'), id('-g')];
  chownSync(directory, uid, gid);
  return { cwd: directory, uid, gid };
}
