export type { NatsOptions } from './broker.js';
export { type NatsDestinationOptions, natsDestination } from './destination.js';
export { type NatsPublisherOptions, natsPublisher } from './publisher.js';
export { type NatsSourceOptions, natsSource } from './source.js';
