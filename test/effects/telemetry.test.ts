import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, it, onTestFinished } from 'vitest';
import { OutageError } from '../../src/index.js';
import { registerMetrics } from '../../src/interfaces/telemetry/metrics.js';
import { eachDatabase } from '../support/databases.js';
import { assigned, Escalated, fail, notify, openApp, saved, sla, tickets } from './helpdesk.js';

const PAST = Date.UTC(2020, 0, 1);

eachDatabase('the gauges of effects and timers', (database) => {
  it('count what waits, is retried and is parked, in a process that defines neither', async () => {
    const url = await database.create();
    const { effect } = notify({ attempts: 1 }, (n) => n > 0 && fail(n > 2 ? new OutageError('Down') : undefined));
    const timers = [sla({ since: 'start', append: () => fail() })];
    const app = await openApp(url, { tables: [tickets], effects: [effect], timers });
    await app.tenant('acme').append([saved('a', PAST), ...[0, 1, 2, 3].map((n) => assigned(n))]);
    await expect(app.catchUp()).rejects.toMatchObject({ code: 'OUTAGE' });
    await app.tenant('acme').append([assigned(4), assigned(5)]);
    expect((await registerMetrics(await openApp(url)).metrics()).split('\n')).toEqual(
      expect.arrayContaining([
        'diascope_effect_lag{name="notify"} 3',
        'diascope_effect_retrying{name="notify"} 1',
        'diascope_effect_dead_letters{name="notify"} 2',
        'diascope_read_model_lag{name="sla",state="live"} 2',
        'diascope_dead_letters{name="sla",state="live"} 1',
      ]),
    );
  });
});

it("gives each call and each firing a trace, which holds the handler's own work and none of the data", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });
  const { effect } = notify({}, (_, { attempt, tenant }) =>
    attempt === 1 ? fail() : tenant.append([Escalated({ ticketId: 'b' })]),
  );
  const app = await openApp(':memory:', { tables: [tickets], effects: [effect], timers: [sla({ since: 'start' })] });
  await app.tenant('acme').append([assigned(1), saved('a', PAST)]);
  await trace.getTracer('test').startActiveSpan('request', () => app.catchUp());
  const named = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === `diascope.${name}`);
  const call = { 'diascope.effect': 'notify', 'diascope.sequence': 1 };
  expect(
    [...named('timer'), ...named('effect')].map((s) => [s.parentSpanContext, s.status, s.attributes, s.events]),
  ).toEqual([
    [undefined, { code: SpanStatusCode.UNSET }, { 'diascope.timer': 'sla', 'diascope.rows': 1 }, []],
    [undefined, { code: SpanStatusCode.ERROR }, { ...call, 'diascope.attempt': 1, 'error.type': '_OTHER' }, []],
    [undefined, { code: SpanStatusCode.UNSET }, { ...call, 'diascope.attempt': 2 }, []],
  ]);
  expect(named('append').at(-1)?.parentSpanContext?.spanId).toBe(named('effect')[1]?.spanContext().spanId);
});
