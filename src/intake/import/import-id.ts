import { hash } from 'node:crypto';

// Part of the stored format: an import is known for a repeat only by the ids that it made before.

/** An input that the user has named. Its content may grow. */
export function namedSource(name: string): string {
  return sourceOf(['named', name]);
}

/** A file is known by its name and its events, in whichever folder it lies. A pipe has no name. */
export function contentSource(fileName: string | undefined, digest: string): string {
  return sourceOf(['content', fileName, digest]);
}

/** Stands for a file's name, which may itself be personal. */
export function nameDigest(fileName: string): string {
  return sourceOf(['name', fileName]);
}

/** The id of an event that has none. */
export function importId(source: string, ordinal: number): string {
  return `${source}-${String(ordinal).padStart(9, '0')}`;
}

function sourceOf(identity: readonly unknown[]): string {
  return hash('sha256', JSON.stringify(identity)).slice(0, 24);
}
