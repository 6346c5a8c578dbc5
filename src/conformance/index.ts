export * from '../views/conformance/index.js';
export { rowStoreConformance } from './row-store.js';
