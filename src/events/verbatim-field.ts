import type { StandardSchemaV1 } from '@standard-schema/spec';

/** The part of a Zod schema or check that says what it does. */
interface ZodNode {
  readonly _zod?: {
    readonly def: {
      readonly type?: string;
      readonly check?: string;
      readonly format?: string;
      readonly coerce?: boolean;
      readonly checks?: readonly ZodNode[];
      readonly innerType?: ZodNode;
      readonly shape?: Readonly<Record<string, ZodNode | undefined>>;
    };
  };
}

const WRAPPERS = ['optional', 'nullable', 'readonly'];
const TEXTS = ['string', 'enum', 'literal'];
const HARMLESS_CHECKS = ['min_length', 'max_length', 'length_equals', 'string_format'];

/**
 * True if a text that the schema gives for a field is certainly the very text that it was given there. A schema may trim,
 * rename or default a field, and only Zod's can be asked whether they do.
 */
export function isVerbatimField(schema: StandardSchemaV1, field: string): boolean {
  const def = (schema as ZodNode)._zod?.def;
  return def?.type === 'object' && !def.checks?.length && isVerbatimText(def.shape?.[field]);
}

function isVerbatimText(node: ZodNode | undefined): boolean {
  const def = node?._zod?.def;
  // A URL is trimmed.
  if (!def || def.coerce || def.format === 'url' || !(def.checks ?? []).every(isVerbatimText)) return false;
  if (def.check) return HARMLESS_CHECKS.includes(def.check);
  return WRAPPERS.includes(def.type ?? '') ? isVerbatimText(def.innerType) : TEXTS.includes(def.type ?? '');
}
