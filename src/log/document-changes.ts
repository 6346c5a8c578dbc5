import { randomUUID } from 'node:crypto';
import { DiascopeError, locate } from '../common/errors.js';
import { exceedsBytes, isPlainObject, show, textFault } from '../common/text.js';
import { type DocumentRecord, UNOWNED } from '../db/document-rows.js';
import { LIMITS } from './limits.js';
import { nameFault } from './names.js';

export interface DocumentKey {
  readonly type: string;
  readonly id: string;
}

export interface DocumentContent extends DocumentKey {
  readonly payload: string;
  /**
   * A random UUID of the writer's making, to be the new version. A write of no events that finds one of its documents
   * at that version is a repeat, and succeeds without storing anything.
   */
  readonly nextVersion?: string | undefined;
}

/** What one write does to documents. A document may stand in it once. */
export interface DocumentChanges {
  /** Each must not exist. */
  readonly create?: readonly DocumentContent[] | undefined;
  /** Each must be at the given version. */
  readonly replace?: readonly (DocumentContent & { readonly version: string })[] | undefined;
  readonly delete?: readonly (DocumentKey & { readonly version: string })[] | undefined;
  /** Each must be at the given version, or without one must not exist. It stays as it is, and may be a projector's. */
  readonly check?: readonly (DocumentKey & { readonly version?: string | undefined })[] | undefined;
}

/** The new version of each document that a write created or replaced, in the order given. */
export interface DocumentVersions {
  readonly create: readonly { readonly version: string }[];
  readonly replace: readonly { readonly version: string }[];
}

export type DocumentOperation = keyof DocumentChanges;

export interface DocumentChange extends DocumentRecord {
  /** For a check, the rules set it to the one that serves the type. */
  generation: number;
  readonly operation: DocumentOperation;
  readonly index: number;
  /** Whether the writer chose `version`. */
  readonly chosen: boolean;
}

/** Another write changed the document since it was read, and nothing was written. Read it again, and decide again. */
export class DocumentConflictError extends DiascopeError {
  /** The list, and the place in it, of the first change that failed. */
  readonly operation: DocumentOperation;
  readonly index: number;

  constructor(change: DocumentChange) {
    const problem = change.expected === null ? 'already exists' : 'is not at the given version';
    super('DOCUMENT_CONFLICT', `${placeOf(change)}: ${describeDocument(change)} ${problem}. Read it again, and retry.`);
    this.operation = change.operation;
    this.index = change.index;
  }
}

export const OPERATIONS = ['create', 'replace', 'delete', 'check'] as const;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

export function placeOf({ operation, index }: Pick<DocumentChange, 'operation' | 'index'>): string {
  return `documents.${operation}[${index}]`;
}

export function describeDocument({ type, id }: DocumentKey): string {
  return `the ${show(type)} document ${show(id)}`;
}

/** One text for each document of a store. No part can hold U+0000. */
export function documentMark(tenant: string, { type, id }: DocumentKey): string {
  return `${tenant}\0document\0${type}\0${id}`;
}

/** Checks the changes, and gives each its new version. */
export function checkChanges(tenant: string, changes: DocumentChanges): DocumentChange[] {
  if (!isPlainObject(changes as unknown)) throw invalid('documents', `must be an object, but is ${show(changes)}`);
  const unknown = Object.keys(changes).find((key) => !OPERATIONS.includes(key as DocumentOperation));
  if (unknown !== undefined) throw invalid('documents', `has the unknown key ${show(unknown)}`);
  const checked = new Map<string, DocumentChange>();
  for (const operation of OPERATIONS) {
    const list = changes[operation] ?? [];
    if (!Array.isArray(list)) throw invalid(`documents.${operation}`, `must be an array, but is ${show(list)}`);
    if (checked.size + list.length > LIMITS.documentsPerAppend) {
      const problem = `names more than ${LIMITS.documentsPerAppend} documents`;
      throw new DiascopeError('APPEND_TOO_LARGE', `This append ${problem}. Split it into several.`);
    }
    for (const [index, item] of list.entries()) {
      try {
        const change = checkChange(tenant, operation, index, item);
        const mark = documentMark(tenant, change);
        const earlier = checked.get(mark);
        if (earlier)
          throw invalid(describeDocument(change), `stands twice in this write: here and at ${placeOf(earlier)}`);
        checked.set(mark, change);
      } catch (error) {
        throw locate(error, placeOf({ operation, index }));
      }
    }
  }
  return [...checked.values()];
}

export function checkDocumentName(field: keyof DocumentKey, value: unknown): asserts value is string {
  const fault = nameFault(value, LIMITS.documentNameBytes);
  if (fault) throw invalid(field, fault);
}

export function checkDocumentPayload(payload: unknown): asserts payload is string {
  const fault = typeof payload === 'string' ? textFault(payload) : `must be text, but is ${show(payload)}`;
  if (fault) throw invalid('payload', fault);
  if (exceedsBytes(payload as string, LIMITS.documentBytes)) {
    throw new DiascopeError('DOCUMENT_TOO_LARGE', `The payload has more than ${LIMITS.documentBytes} bytes.`);
  }
}

function checkChange(tenant: string, operation: DocumentOperation, index: number, item: unknown): DocumentChange {
  if (typeof item !== 'object' || item === null) throw invalid('A document', `must be an object, but is ${show(item)}`);
  const { type, id, version, nextVersion, payload } = item as Record<string, unknown>;
  checkDocumentName('type', type);
  checkDocumentName('id', id);
  const exists = operation === 'check' ? version !== undefined : operation !== 'create';
  const writes = operation === 'create' || operation === 'replace';
  if (exists && (typeof version !== 'string' || version === '')) {
    throw invalid('version', `must be the one that a read or a write gave, but is ${show(version)}`);
  }
  if (writes) checkDocumentPayload(payload);
  const chosen = writes && nextVersion !== undefined;
  if (chosen && (typeof nextVersion !== 'string' || !UUID.test(nextVersion) || nextVersion === version)) {
    throw invalid('nextVersion', `must be a new UUID in lower case, but is ${show(nextVersion)}`);
  }
  // A version that could not even be stored is a mismatch like any other.
  const expected = !exists ? null : nameFault(version, LIMITS.idBytes) ? '' : (version as string);
  return {
    chosen,
    operation,
    index,
    generation: UNOWNED,
    tenant,
    type,
    id,
    expected,
    version: chosen ? (nextVersion as string) : writes ? randomUUID() : operation === 'check' ? expected : null,
    payload: writes ? (payload as string) : null,
  };
}

function invalid(field: string, fault: string): DiascopeError {
  return new DiascopeError('INVALID_DOCUMENT', `${field} ${fault}`);
}
