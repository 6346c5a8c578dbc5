import { MAX_TIMER_MS } from './duration.js';
import { type DefinitionFault, refuseFaults } from './errors.js';
import { show } from './text.js';

/** Some counts are milliseconds, which must fit a timer. */
const MAX_COUNT = MAX_TIMER_MS;

/** For a part of a definition, such as a rule or a column, whose options would otherwise be dropped without a word. */
export function refuseUnknownOptions(subject: string, given: unknown, known: readonly string[] = []): void {
  if (given === undefined) return;
  const list = new FaultList();
  const takes = known.length > 0 ? `It takes only { ${known.join(', ')} }` : 'It takes no options';
  if (typeof given === 'function') list.add('INVALID_OPTION', `${takes}, but was given a mapper or other function.`);
  else if (typeof given !== 'object' || given === null)
    list.add('INVALID_OPTION', `${takes}, but was given ${show(given)}.`);
  else
    for (const option of Object.keys(given))
      list.need(known.includes(option), 'UNKNOWN_OPTION', `${takes}, and not ${show(option)}.`);
  refuseFaults(subject, list.faults);
}

/** Collects the faults of one definition, so that all are reported together. */
export class FaultList {
  readonly faults: DefinitionFault[] = [];

  add(code: string, message: string): void {
    this.faults.push({ code, message });
  }

  /** Adds the fault unless the rule `holds`. */
  need(holds: boolean, code: string, message: string): void {
    if (!holds) this.add(code, message);
  }

  checkOptions(subject: string, given: object, known: readonly string[]): void {
    for (const option of Object.keys(given)) {
      if (!known.includes(option)) this.add('UNKNOWN_OPTION', `${subject} has the unknown option ${show(option)}.`);
    }
  }

  checkVersion(version: unknown): void {
    if (Number.isSafeInteger(version) && (version as number) >= 1) return;
    this.add('INVALID_VERSION', `Its version must be a whole number from 1, but is ${show(version)}.`);
  }

  /** Each option that is given must be a whole number from 1. */
  checkCounts(counts: Readonly<Record<string, number | undefined>>): void {
    for (const [option, count] of Object.entries(counts)) {
      if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= MAX_COUNT)) continue;
      this.add('INVALID_OPTION', `\`${option}\` must be a whole number from 1 to ${MAX_COUNT}, but is ${show(count)}.`);
    }
  }
}
