import type { Transaction } from '../db/database.js';
import { type Generation, generationsInUse } from '../runner/generations.js';
import { changeRules } from './owners.js';
import type { ProjectorShape } from './projector-shape.js';

/** Removes a projector's generation, and frees the types that no other generation of it needs. It needs no definition. */
export async function dropDocuments(tx: Transaction, { id, name, kind }: Generation): Promise<void> {
  // First, so that no commit is adding to the generation meanwhile.
  await changeRules(tx);
  for (const table of ['diascope_documents', 'diascope_document_holds'] as const) {
    await tx.run(tx.sql.deleteFrom(table).where('generation', '=', id));
  }
  const needed = (await generationsInUse(tx))
    .filter((other) => other.name === name && other.kind === kind && other.id !== id)
    .flatMap(({ shape }) => (JSON.parse(shape) as ProjectorShape).owns);
  await tx.run(tx.sql.updateTable('diascope_document_owners').set({ generation: null }).where('generation', '=', id));
  const owned = tx.sql.deleteFrom('diascope_document_owners').where('projector', '=', name);
  await tx.run(needed.length > 0 ? owned.where('type', 'not in', needed) : owned);
}
