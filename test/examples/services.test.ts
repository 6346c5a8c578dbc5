import { join } from 'node:path';
import { expect, it } from 'vitest';
import { requireProgram } from '../support/require-program.js';
import { packageRoot, userProject } from '../support/user-project.js';

it.skipIf(!requireProgram('nats-server'))(
  'the services example reports what the shop committed and the till sent',
  async () => {
    const script = ['node_modules/jiti/lib/jiti-cli.mjs', 'examples/services/main.ts'].map((path) =>
      join(packageRoot, path),
    );
    const { code, stdout, stderr } = await userProject().node(script).exited;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout.split('\n').filter((line) => line.startsWith('reports'))).toEqual([
      'reports: kettle: 2 sold, for 78.00',
      'reports: teapot: 2 sold, for 48.00',
      expect.stringMatching(/parked: .*cents/),
    ]);
  },
);
