import { checkLimit, checkOptions, invalidQuery } from '../common/check-options.js';
import { DiascopeError } from '../common/errors.js';
import { exceedsBytes, show, textFault } from '../common/text.js';
import { LIMITS } from './limits.js';

/** Why `value` cannot be a tenant, an id or a type, or undefined when it can. */
export function nameFault(value: unknown, maxBytes: number): string | undefined {
  if (typeof value !== 'string' || value === '') return `must be a text that is not empty, but is ${show(value)}`;
  return exceedsBytes(value, maxBytes) ? `is longer than ${maxBytes} bytes` : textFault(value);
}

export function checkTenant(tenant: unknown, field = 'The tenant'): asserts tenant is string {
  const fault = nameFault(tenant, LIMITS.tenantBytes);
  if (fault) throw new DiascopeError('INVALID_TENANT', `${field} ${fault}.`);
}

export interface TenantsOptions {
  /** The first name to consider. */
  readonly start?: string | undefined;
  readonly limit?: number | undefined;
}

export function tenantRange(options: TenantsOptions): { start: string; limit: number } {
  checkOptions(options, ['start', 'limit']);
  const { start = '', limit = Number.MAX_SAFE_INTEGER } = options;
  if (typeof start !== 'string' || textFault(start)) throw invalidQuery(`start must be text, but is ${show(start)}`);
  return { start, limit: checkLimit(limit, Number.MAX_SAFE_INTEGER) };
}
