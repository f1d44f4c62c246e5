import * as z from 'zod';
import type { StagewireEvent } from '../contract/events.ts';
import { FAILING_CAUSES } from '../delivery/health/judge.ts';
import { type JsonSchema, jsonSchemaOf } from './json-schema.ts';
import { RESPONSES } from './responses.ts';

const run = RESPONSES.RunSummary.pick({
  runId: true,
  tenant: true,
  workflow: true,
  key: true,
  device: true,
  sourceRef: true,
  traceId: true,
  replay: true,
});

const envelope = z.object({
  specversion: z.literal('1.0'),
  id: z.string().describe('The same on every delivery'),
  source: z.string().describe("The deployment's name"),
  time: z.string().meta({ format: 'date-time' }),
  subject: z.string().describe("A run's id, or a destination's name"),
  datacontenttype: z.literal('application/json'),
});

const stage = z.object({
  operation: z.string(),
  state: z.enum(['resolved', 'failed', 'timedOut', 'cancelled', 'skipped']),
  reason: z.string().optional().describe('Of a stage that failed, timed out or was cancelled'),
});

const eventSchema = z.discriminatedUnion('type', [
  envelope.extend({
    type: z.literal('stagewire.run.ended'),
    data: run.extend({ state: z.enum(['completed', 'failed', 'noResult', 'cancelled']), stages: z.array(stage) }),
  }),
  envelope.extend({
    type: z.literal('stagewire.stage.failed'),
    data: run.extend({ operation: z.string(), state: z.enum(['failed', 'timedOut']), reason: z.string() }),
  }),
  envelope.extend({
    type: z.enum([
      'stagewire.destination.down',
      'stagewire.destination.up',
      'stagewire.destination.failing',
      'stagewire.destination.working',
    ]),
    data: z.object({
      tenant: run.shape.tenant.optional().describe('Missing for a destination of the configuration file'),
      operation: z.string(),
      cause: z.enum(FAILING_CAUSES).optional().describe('Why it is failing'),
      lastError: z.string().optional(),
    }),
  }),
]) satisfies z.ZodType<StagewireEvent>;

export function eventJsonSchema(): JsonSchema {
  return { title: 'Event', description: 'What Stagewire publishes, as CloudEvents 1.0', ...jsonSchemaOf(eventSchema) };
}
