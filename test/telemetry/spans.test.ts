import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, it, onTestFinished } from 'vitest';
import { defineFeed, open } from '../../src/index.js';
import { longTitles, postRecords, posts, saved } from '../testing/fixtures.js';

/** The provider comes after the app, as it does when an application starts its SDK late. */
async function start() {
  const feeds = [defineFeed('crm', { domains: [postRecords], to() {} })];
  const authorize = () => ({ allowed: true as const });
  const app = await open({ database: ':memory:', tables: [posts], views: [longTitles], feeds, authorize });
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(async () => {
    await app.close();
    trace.disable();
    context.disable();
  });
  return { app, acme: app.tenant('acme'), spans: () => exporter.getFinishedSpans() };
}

it("puts reads and writes in the caller's trace, and background work in its own", async () => {
  const { app, acme, spans } = await start();
  const request = await trace.getTracer('test').startActiveSpan('request', async (span) => {
    await acme.append([saved('a', 'Title', 1)]);
    await app.catchUp();
    await app.catchUp();
    await acme.table(posts).get({ id: 'a' });
    await acme.table(posts).query();
    await app.project({
      view: longTitles,
      scope: { tenantId: 'acme' },
      actor: { id: 'u', type: 'user' },
      parameters: { atLeast: 1 },
    });
    return span.spanContext().spanId;
  });
  const table = { 'diascope.tenant': 'acme', 'diascope.table': 'posts' };
  expect(
    spans().map(({ name, parentSpanContext, attributes }) => [name, parentSpanContext?.spanId, attributes]),
  ).toEqual([
    ['diascope.append', request, { 'diascope.tenant': 'acme', 'diascope.events': 1 }],
    ['diascope.batch', undefined, { 'diascope.read_models': ['posts'], 'diascope.events': 1, 'diascope.through': 1 }],
    ['diascope.send', undefined, { 'diascope.feed': 'crm', 'diascope.records': 1 }],
    ['diascope.read', request, table],
    ['diascope.read', request, table],
    ['diascope.project', request, { 'diascope.tenant': 'acme', 'diascope.view': 'long-titles' }],
  ]);
});

it('marks a failure with its code, and none of the data', async () => {
  const { app, acme, spans } = await start();
  const event = { type: 'noted', id: 'private' };
  await acme.append([{ ...event, payload: 'a' }]);
  await expect(acme.append([{ ...event, payload: 'b' }])).rejects.toThrow('private');
  const { status, attributes, events } = spans()[1]!;
  expect([status, attributes['error.type'], events]).toEqual([{ code: SpanStatusCode.ERROR }, 'ID_CONFLICT', []]);
  await expect(acme.append(undefined as any)).rejects.toMatchObject({ code: expect.stringMatching(/^INVALID/) });
  await expect(app.project(undefined as any)).rejects.toMatchObject({ code: expect.stringMatching(/INVALID/) });
});
