import * as z from 'zod';
import { DAY, MINUTE, SECOND } from '../contract/duration.ts';
import { LIMITS } from '../contract/limits.ts';
import { anyText, duration, flag, integer, oneOf, operationName, section, text, textLike } from '../input/scalars.ts';
import { wallClock } from '../workflow/triggers.ts';
import { conditionSchema } from './condition-schema.ts';
import { eventsSchema } from './events.ts';
import { forwarderSchema } from './forwarder-schema.ts';
import { uploadsSchema } from './uploads.ts';

const SECONDS_PER_DAY = 86_400;

const shortText = textLike(z.string().max(LIMITS.idBytes));

const need = section({
  operation: anyText.optional().describe('Holds when this is a key of inputs or results'),
  outcome: oneOf(['failed']).optional().describe('Holds when that stage failed or timed out instead'),
  condition: conditionSchema.optional(),
}).refine(({ operation, outcome }) => !outcome || operation, {
  path: ['outcome'],
  message: 'needs an operation beside it: the stage whose failure this takes up',
});

const stageKeys = {
  name: anyText.optional(),
  description: anyText.optional(),
  enabled: flag.default(true),
  dispatch: oneOf(['always', 'conditional']).default('always'),
  needs: z.array(need).max(1000).default([]),
  needsMode: oneOf(['any', 'all']).default('any'),
  timeout: duration(SECOND, 30 * DAY)
    .optional()
    .describe('How long the stage may stay open (24h)'),
};

function isZone(name: string): boolean {
  try {
    return Boolean(wallClock(0, name || 'UTC'));
  } catch {
    return false;
  }
}

const scheduleDay = section({
  day: integer(0, 6).describe('0 is Sunday'),
  enabled: flag.optional(),
  timezone: textLike(z.string().refine(isZone, 'must be an IANA time zone, such as Europe/Brussels')).optional(),
  segments: z
    .array(section({ start: integer(0, SECONDS_PER_DAY).default(0), end: integer(0, SECONDS_PER_DAY) }))
    .default([])
    .describe('Seconds since midnight on the wall clock; end is excluded'),
});

const trigger = section({
  type: oneOf(['automatic', 'manual']).default('automatic'),
  devices: z.array(section({ key: text, name: anyText.optional() })).default([]),
  conditions: z.array(conditionSchema).default([]).describe('All must hold'),
  weeklySchedule: z.array(scheduleDay).default([]),
  surfaces: z.array(anyText).optional().describe("Where Hub's interface offers a manual launch; ignored here"),
});

const definition = section({
  id: shortText.optional().describe('Default: derived from the key'),
  name: shortText.optional(),
  description: anyText.optional(),
  enabled: flag.default(true),
  triggers: z.array(trigger).default([]).describe('Default: one automatic trigger that takes every hand-off'),
  stages: z
    .array(section({ operation: operationName, ...stageKeys }))
    .max(LIMITS.stages)
    .default([]),
});

const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'warning', 'error', 'fatal', 'silent'] as const;
const logLevel = z.preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), oneOf(LOG_LEVELS));

const workflows = section({
  enabled: flag.default(true),
  definitions: z.record(z.string().min(1).max(LIMITS.idBytes), definition).default({}),
  stages: z
    .record(z.string(), section({ operation: operationName.optional(), ...stageKeys }))
    .default({})
    .describe('The short form: one workflow with the key "default"'),
  queue: text.optional().describe('The same as services.workflows.queue'),
  logLevel: logLevel.optional(),
});

const service = section({
  enabled: flag.default(true),
  queue: anyText.optional().describe('Default: kcloud-<operation>-queue.fifo'),
  handler: text.optional().describe('A file to deploy as the stage; without it, only the queue is made'),
  handlerTimeout: duration(SECOND, 14 * MINUTE)
    .optional()
    .describe('How long the handler may take (1m)'),
  memory: integer(128, 10_240).default(512).describe("The handler's memory in MB"),
  maxConcurrency: integer(2, 1000).optional(),
  maxConcurrencyPerDestination: integer(1, 1000)
    .optional()
    .describe('How much of maxConcurrency one of several destinations may occupy (a fifth)'),
  logLevel: logLevel.optional(),
  env: z.record(z.string(), anyText).default({}),
});

export const configSchema = section({
  workflows: workflows.prefault({}),
  services: z.record(z.string(), service).default({}).describe('By operation; "workflows" is the engine'),
  media: section({
    bucket: textLike(z.string().regex(/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/, "must be an S3 bucket's name"))
      .optional()
      .describe('An existing bucket of recordings; by default the stack makes one'),
    uploads: uploadsSchema
      .optional()
      .describe('Objects created in the bucket become hand-offs, by the first that fits'),
  }).optional(),
  retention: duration(SECOND, 3650 * DAY)
    .optional()
    .describe('How long a finished run is kept (30d)'),
  forwarder: forwarderSchema.prefault({}),
  events: eventsSchema.optional().describe('Where to publish events: a destination, a bus, or both'),
});

export type ConfigFile = z.infer<typeof configSchema>;

export const ROOT_KEYS: readonly string[] = Object.keys(configSchema.shape);
export const WORKFLOWS_KEYS: readonly string[] = Object.keys(workflows.shape);
export const SERVICE_KEYS: readonly string[] = Object.keys(service.shape);
