import { type Metric, PROMETHEUS_TYPE, toPrometheus } from '../prometheus.js';
import { respond } from '../respond.js';
import { type Route, route } from '../route.js';
import type { Server } from '../server.js';

export function metricsRoutes(server: Server): Route[] {
  return [
    route({
      method: 'GET',
      path: '/metrics',
      summary: 'Metrics for Prometheus',
      access: 'operator',
      response: { type: PROMETHEUS_TYPE },
      handle: async () => respond(toPrometheus(await collect(server)), PROMETHEUS_TYPE),
    }),
  ];
}

async function collect({ app, engine, answered, openStreams }: Server): Promise<Metric[]> {
  const { head, readModels, feeds, intakes } = await app.status();
  const each = (figure: 'lag' | 'deadLetters'): Metric['samples'] =>
    readModels.map((model) => [model[figure], { name: model.name, state: model.state }]);
  const eachFeed = (figure: 'lag' | 'deadLetters'): Metric['samples'] =>
    feeds.map((feed) => [feed[figure], { name: feed.name, domain: feed.domain }]);
  return [
    gauge('diascope_log_head', 'The last sequence of the log.', [[head]]),
    gauge('diascope_read_model_lag', 'Sequences between a read model and the head.', each('lag')),
    gauge('diascope_dead_letters', 'Events that a read model has parked.', each('deadLetters')),
    gauge('diascope_feed_lag', 'Changes that a feed has yet to send.', eachFeed('lag')),
    gauge('diascope_feed_dead_letters', 'Records that a feed has parked.', eachFeed('deadLetters')),
    gauge('diascope_outbox_waiting', 'Committed appends that have not reached the log.', [[intakes[0]?.waiting ?? 0]]),
    gauge(
      'diascope_intake_dead_letters',
      'What the outbox or a source has parked.',
      intakes.map(({ name, deadLetters }) => [deadLetters, { name }]),
    ),
    gauge('diascope_queued_writes', 'Writes that wait for their turn in this process.', [[engine.log.writer.queued]]),
    gauge('diascope_http_open_streams', 'Event streams that are open.', [[openStreams]]),
    {
      name: 'diascope_http_requests_total',
      type: 'counter',
      help: 'Requests answered.',
      samples: [...answered].flatMap(([{ method, path }, counts]) =>
        [...counts].map(([status, count]) => [count, { method, route: path, status }] as const),
      ),
    },
  ];
}

function gauge(name: string, help: string, samples: Metric['samples']): Metric {
  return { name, type: 'gauge', help, samples };
}
