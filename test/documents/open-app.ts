import { onTestFinished } from 'vitest';
import { type App, type Config, open } from '../../src/index.js';

/** An app with connections of its own, as another process would have. It is closed when the test ends. */
export async function openApp(database: string, config: Config = {}): Promise<App> {
  const app = await open({ ...config, database });
  onTestFinished(() => app.close());
  return app;
}
