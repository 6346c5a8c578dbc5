import type { Generation } from '../runner/generations.js';
import type { Kind, KindRules } from '../runner/read-model.js';
import { releaseTypes } from './documents/drop-documents.js';
import { dropUnlessInUse } from './tables/search/index-upkeep.js';
import { dropIndex } from './tables/search/search-index.js';
import { dropStorage } from './tables/store/generation-storage.js';

const KINDS: Readonly<Record<Kind, KindRules>> = {
  table: { keepsData: true, drop: dropStorage },
  join: { keepsData: true, drop: dropStorage },
  rollup: { keepsData: true, drop: dropStorage },
  search: { keepsData: true, drop: dropIndex, dropUnlessInUse },
  'store-table': { keepsData: true },
  projector: { keepsData: true, drop: releaseTypes },
  timer: { keepsData: true, drop: dropStorage },
  publisher: { keepsData: false },
};

/** A kind that only a later release knows is taken to keep data, so that no erasure passes over it. */
export function rulesOf({ kind }: Generation): KindRules {
  return KINDS[kind as Kind] ?? { keepsData: true };
}
