import type { Scratch } from './sqlite/scratch.js';

export type { Scratch };

/** A private database for one piece of work, whichever the store's is. Its driver loads only now. */
export async function openScratch(): Promise<Scratch> {
  return new (await import('./sqlite/scratch.js')).Scratch();
}
