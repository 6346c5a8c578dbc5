const ELEMENT_TYPES = { text: 25, bigint: 20, float8: 701, boolean: 16 } as const;
const FIXED_SIZES = { bigint: 8, float8: 8, boolean: 1 } as const;
const HEADER_BYTES = 20;
const SHORT_TEXT = 32;

export type ElementType = keyof typeof ELEMENT_TYPES;

/**
 * An array parameter in PostgreSQL's binary format. Neither side has anything to quote or parse, which is most of what
 * a large write costs as text.
 */
export function binaryArray(type: ElementType, values: readonly unknown[]): Buffer {
  let capacity = HEADER_BYTES + values.length * (4 + (type === 'text' ? 0 : FIXED_SIZES[type]));
  if (type === 'text') for (const value of values) if (value !== null) capacity += (value as string).length * 3;
  const buffer = Buffer.allocUnsafe(capacity);
  const view = new DataView(buffer.buffer, buffer.byteOffset, capacity);
  // One dimension, may hold nulls, the element type, the length, and the first index.
  for (const [index, word] of [1, 1, ELEMENT_TYPES[type], values.length, 1].entries()) view.setInt32(index * 4, word);

  let end = HEADER_BYTES;
  for (const value of values) {
    const start = end + 4;
    let size = -1;
    if (value !== null) {
      size = type === 'text' ? writeText(buffer, value as string, start) : FIXED_SIZES[type];
      if (type === 'float8') view.setFloat64(start, value as number);
      else if (type === 'boolean') view.setInt8(start, value ? 1 : 0);
      else if (type === 'bigint') {
        view.setInt32(start, Math.floor((value as number) / 2 ** 32));
        view.setUint32(start + 4, (value as number) >>> 0);
      }
    }
    view.setInt32(end, size);
    end = start + Math.max(size, 0);
  }
  return buffer.subarray(0, end);
}

/** Short ASCII is copied here, which costs less than the call into Node that encodes any other text. */
function writeText(buffer: Buffer, text: string, start: number): number {
  if (text.length > SHORT_TEXT) return buffer.write(text, start);
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit > 0x7f) return buffer.write(text, start);
    buffer[start + index] = unit;
  }
  return text.length;
}
