export { DefinitionError, type DefinitionFault, DiascopeError, TenantMismatchError } from './errors.js';
export { defineEvent, type EventDefinition, type EventOptions, type EventType, upcast } from './events/define-event.js';
export type { Envelope, NewEvent, StoredEnvelope, StoredEvent, Tags } from './events/envelope.js';
export type { Logger } from './logger.js';
