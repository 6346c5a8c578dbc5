import type { Parameters } from '../state/api.js';
import type { Live } from '../state/use-live.js';

export interface PageProps {
  readonly live: Live;
  readonly parameters: Parameters;
}
