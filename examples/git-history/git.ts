import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { NewEvent } from 'diascope';
import { CommitRecorded, FileDeleted, FileSaved, FileTouched } from './diascope.config.js';

/** What git prints, split at each NUL. Bytes are kept as Latin-1, since a path need not be UTF-8. */
async function* fieldsOf(repository: string, args: string[]): AsyncGenerator<string, void> {
  const git = spawn('git', ['-C', repository, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  await once(git, 'spawn');
  const closed = once(git, 'close');
  let rest = '';
  for await (const chunk of git.stdout.setEncoding('latin1')) {
    const fields = (rest + chunk).split('\0');
    rest = fields.pop() ?? '';
    yield* fields;
  }
  if ((await closed)[0] !== 0) throw new Error(`git cannot read the history of ${repository}.`);
}

/** A path that is not UTF-8 is percent-encoded behind a slash, with which no other path begins. */
function toPath(bytes: string): string {
  const text = toText(bytes);
  if (Buffer.from(text).toString('latin1') === bytes) return text;
  return `/${bytes.replace(/[%\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`)}`;
}

const toText = (bytes: string): string => Buffer.from(bytes, 'latin1').toString();

/** The first-parent history of HEAD as events, oldest first. */
export async function* historyOf(repository: string): AsyncGenerator<NewEvent> {
  const log = 'log -z --reverse --first-parent -m --root --raw --no-abbrev --no-renames --no-relative';
  const plain = '--no-show-signature --no-color --ignore-submodules=none --format=%H%x20%ct%x20%s HEAD --';
  const fields = fieldsOf(repository, `${log} ${plain}`.split(' '));
  let [commit, version, index] = ['', 0, 0];
  const envelope = () => ({ id: `${commit}/${index++}` });

  for await (const field of fields) {
    const [, mode = '', blob = '', change] = /^\n?:\d+ (\d+) \w+ (\w+) (\w)$/.exec(field) ?? [];
    if (change) {
      const path = toPath((await fields.next()).value ?? '');
      yield change === 'D'
        ? FileDeleted({ path, version }, envelope())
        : FileSaved({ path, version, mode, blob, commit }, envelope());
      yield FileTouched({ path }, envelope());
    } else {
      const [hash = '', seconds, ...words] = toText(field).split(' ');
      [commit, version, index] = [hash, version + 1, 0];
      const committedAt = new Date(Number(seconds) * 1000).toISOString();
      yield CommitRecorded({ commit, version, subject: words.join(' '), committedAt }, envelope());
    }
  }
}

/** What git itself says is in HEAD: each path's mode and hash. */
export async function treeOf(repository: string): Promise<Map<string, string>> {
  const tree = new Map<string, string>();
  for await (const field of fieldsOf(repository, ['ls-tree', '-r', '-z', '--full-tree', 'HEAD'])) {
    const [, mode, blob, path = ''] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(field) ?? [];
    tree.set(toPath(path), `${mode} ${blob}`);
  }
  return tree;
}
