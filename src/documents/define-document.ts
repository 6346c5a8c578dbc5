import type { StandardSchemaV1 } from '@standard-schema/spec';
import { type DefinitionFault, DiascopeError, messageOf, refuseFaults } from '../errors.js';
import { parseData, parsePayload, toPayload } from '../events/payload.js';
import { isSchema } from '../events/schema.js';
import { show } from '../text.js';
import type { DocumentType } from './document-type.js';

/**
 * Defines a type of document whose payload is JSON, checked by any Standard Schema. What the schema gives is saved
 * again, so it must accept its own output.
 *
 * @example
 * const Berth = defineDocument('berth', z.object({ vessel: z.string().nullable(), visits: z.int() }));
 * const berth = await app.tenant('acme').documents.get(Berth, 'n4');
 */
export function defineDocument<Input, Data extends Input>(
  type: string,
  schema: StandardSchemaV1<Input, Data>,
): DocumentType<Data> {
  const faults: DefinitionFault[] = [];
  if (typeof type !== 'string' || type === '') {
    faults.push({ code: 'INVALID_NAME', message: 'Its type must be a text, such as "berth".' });
  }
  if (!isSchema(schema)) {
    faults.push({ code: 'INVALID_SCHEMA', message: 'Its schema must be a Standard Schema, such as z.object({ … }).' });
  }
  refuseFaults(`Document ${show(type)}`, faults);
  return {
    type,
    encode: asDocument((data: Data) => toPayload(type, schema, data, parseData(type, schema, data))),
    decode: asDocument((payload: string) => parsePayload(type, schema, payload)),
  };
}

/** Documents share the JSON rules of events, under an error code of their own. */
function asDocument<From, To>(convert: (from: From) => To): (from: From) => To {
  return (from) => {
    try {
      return convert(from);
    } catch (cause) {
      throw new DiascopeError('INVALID_DOCUMENT', messageOf(cause), { cause });
    }
  };
}
