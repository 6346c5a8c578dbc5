/** On each side of the point. */
export const MAX_DIGITS = 38;

const DECIMAL = /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,2}))?$/i;
const LIMIT = 10n ** BigInt(2 * MAX_DIGITS);

/** The number as a count of its smallest possible unit, or undefined unless it is a decimal that fits. */
export function parseDecimal(text: string): bigint | undefined {
  const [, sign, whole = '', fraction = '', exponent = '0'] = (text.length < 200 && DECIMAL.exec(text)) || [];
  if (whole + fraction === '') return undefined;
  const shift = MAX_DIGITS - fraction.length + Number(exponent);
  const digits = BigInt(whole + fraction);
  const factor = 10n ** BigInt(Math.abs(shift));
  if (shift < 0 && digits % factor !== 0n) return undefined;
  const units = shift < 0 ? digits / factor : digits * factor;
  return units < LIMIT ? (sign === '-' ? -units : units) : undefined;
}

/** Matches just what {@link formatDecimal} gives, which then needs no parsing. */
export function canonicalForm(scale: number | undefined): RegExp {
  const fraction = scale === undefined ? `(\\.\\d{0,${MAX_DIGITS - 1}}[1-9])?` : scale > 0 ? `\\.\\d{${scale}}` : '';
  return new RegExp(`^(?!-[0.]*$)-?(0|[1-9]\\d{0,${MAX_DIGITS - 1}})${fraction}$`);
}

/**
 * The canonical text of a count of units that have `places` digits after the point. Undefined when it needs more digits
 * than `scale` or the limit allows.
 */
export function formatDecimal(units: bigint, scale: number | undefined, places = MAX_DIGITS): string | undefined {
  const digits = String(units < 0n ? -units : units).padStart(places + 1, '0');
  let end = digits.length;
  const point = end - places;
  while (end > point + (scale ?? 0) && digits[end - 1] === '0') end--;
  if (point > MAX_DIGITS || (scale !== undefined && end > point + scale)) return undefined;
  return `${units < 0n ? '-' : ''}${digits.slice(0, point)}${end > point ? `.${digits.slice(point, end)}` : ''}`;
}
