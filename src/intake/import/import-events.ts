// An import has two passes. The first reads the input, checks every event and spools it, and the second stores the
// spool. So a bad record anywhere stores nothing, and memory stays bounded.
//
//   bytes ─▶ gunzip ─▶ records ─▶ events ─▶ checks ─▶ spool ─▶ atomic projectors, on trial ─▶ log

import { DiascopeError } from '../../common/errors.js';
import { type CheckedInput, checkInput, findMadeIds, type ImportTarget } from './check-input.js';
import { refuseEditedFile, rememberFile } from './earlier-imports.js';
import { namedSource } from './import-id.js';
import { type Input, plainName, readRecords } from './read-records.js';
import { Spool } from './spool.js';
import { type StoreOptions, storeEvents } from './store-events.js';
import type { RecordMap } from './to-events.js';
import { tryProjectors } from './try-projectors.js';

export interface ImportOptions {
  readonly tenant?: string | undefined;
  /** Identifies the events that have no id, in place of the input's name and content. */
  readonly source?: string | undefined;
  readonly map?: RecordMap | undefined;
  readonly dryRun?: boolean | undefined;
  /** The event types that atomic projectors handle. */
  readonly atomicTypes: ReadonlySet<string>;
  /** Called once the input has been read. Until then there is nothing to finish, and the process may simply end. */
  readonly stopSignal: () => AbortSignal;
  readonly onChecked: (events: number) => void;
  /** Is given the input's types before anything is stored, and may throw to refuse it. */
  readonly planStoring?: (types: readonly string[]) => Promise<StoreOptions['beforeStoring']>;
  readonly onStored: (stored: number, total: number) => void;
}

export interface ImportResult extends Pick<CheckedInput, 'events' | 'types' | 'dropped' | 'first'> {
  /** In a dry run, the events that would be stored. */
  readonly stored: number;
  readonly duplicates: number;
  /** Events whose ids name erased events. */
  readonly erased: number;
  /** Whether the input repeats an earlier one, as far as only its made ids tell. */
  readonly isRepeat: boolean;
}

export async function importEvents(target: ImportTarget, input: Input, options: ImportOptions): Promise<ImportResult> {
  const spool = new Spool();
  try {
    const { checked, made, storing } = await prepare(target, input, spool, options).catch((error: unknown) => {
      if (error instanceof DiascopeError) error.message += '\nNothing was stored.';
      throw error;
    });
    const { events, types, dropped, first } = checked;
    const spooled = events - checked.duplicates;
    if (checked.outline && !options.dryRun) await rememberFile(target.db, checked.outline);
    const outcome = options.dryRun
      ? { stored: spooled - made.duplicates - spool.countRepeats(), erased: made.erased }
      : await storeEvents(target.log, spool.pages(), {
          ...storing,
          onProgress: (stored) => options.onStored(stored, spooled),
        });
    const { stored } = outcome;
    const erased = checked.erased + outcome.erased;
    const isRepeat = stored === 0 && spooled > 0;
    return { events, types, dropped, stored, erased, duplicates: events - stored - erased, isRepeat, first };
  } finally {
    spool.close();
  }
}

async function prepare(target: ImportTarget, input: Input, spool: Spool, options: ImportOptions) {
  const { tenant, map, dryRun } = options;
  const records = await readRecords(input);
  const source = options.source === undefined ? undefined : namedSource(options.source);
  const fileName = plainName(input.fileName);
  const checked = await checkInput(target, records, spool, {
    tenant,
    source,
    fileName,
    map,
    onProgress: options.onChecked,
  });
  if (checked.outline && checked.mayRepeat) await refuseEditedFile(target.db, checked.outline, spool.pages());
  const beforeStoring = await options.planStoring?.([...checked.types.keys()]);
  const storing = { unit: records.unit, sourceOf: checked.sourceOf, signal: options.stopSignal(), beforeStoring };
  // The same JSON always gives the same events. What a map or a definition makes of a record may have changed.
  const mustLook = dryRun || map !== undefined || records.unit === 'row';
  const made = await findMadeIds(target, mustLook && checked.mayRepeat ? spool.pages() : [], storing);
  await tryProjectors(target, options.atomicTypes, spool.pages(), storing);
  return { checked, made, storing };
}
