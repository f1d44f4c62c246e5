import * as z from 'zod';
import { DAY, MINUTE, SECOND } from '../contract/duration.ts';
import { LIMITS } from '../contract/limits.ts';
import {
  anyText,
  duration,
  flag,
  integer,
  oneOf,
  operationName,
  secretName,
  section,
  text,
  textLike,
} from '../input/scalars.ts';
import { CONDITION_ROOTS } from '../workflow/facts.ts';
import { pathFrom } from './condition-schema.ts';
import { ARCHITECTURES } from './config.ts';
import { definitionSchema, stageKeys } from './definition-schema.ts';
import { eventsSchema } from './events.ts';
import { forwarderSchema } from './forwarder-schema.ts';
import { SHORT_OR_LONG } from './issues.ts';
import { declarationsSchema } from './params.ts';
import { uploadsSchema, uploadsViaSchema } from './uploads.ts';

const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'warning', 'error', 'fatal', 'silent'] as const;
const logLevel = z.preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), oneOf(LOG_LEVELS));

const workflows = section({
  enabled: flag.default(true),
  definitions: z.record(z.string().min(1).max(LIMITS.idBytes), definitionSchema).default({}),
  stages: z
    .record(z.string(), section({ operation: operationName.optional(), ...stageKeys }))
    .default({})
    .describe('The short form: one workflow with the key "default"'),
  queue: text.optional().describe('The same as services.workflows.queue'),
  logLevel: logLevel.optional(),
});

const service = section({
  enabled: flag.default(true),
  description: anyText.optional().describe("What the operation does, for tenants' editor"),
  params: declarationsSchema.optional().describe('What its stages may set'),
  queue: anyText.optional().describe('Default: kcloud-<operation>-queue.fifo'),
  handler: text.optional().describe('A file to deploy as the stage; without it, only the queue is made'),
  handlerTimeout: duration(SECOND, 14 * MINUTE)
    .optional()
    .describe('How long the handler may take (1m)'),
  memory: integer(128, 10_240).default(512).describe("The handler's memory in MB"),
  ephemeralStorage: integer(512, 10_240).optional().describe("The handler's temporary folder in MB (512)"),
  architecture: oneOf(ARCHITECTURES).optional().describe("The handler's processor (arm64)"),
  files: z.array(text).optional().describe('Files, folders and programs to ship beside the handler'),
  layers: z
    .array(
      textLike(
        z
          .string()
          .regex(/^arn:[\w-]+:lambda:[\w-]+:\d{12}:layer:[\w-]+:\d+$/, "must be a layer's ARN, with its version"),
      ),
    )
    .max(5)
    .optional()
    .describe('Lambda layers, by ARN'),
  secrets: z.array(secretName).max(20).optional().describe('The names of the secrets that the handler may read'),
  maxConcurrency: integer(2, 1000).optional(),
  maxConcurrencyPerDestination: integer(1, 1000)
    .optional()
    .describe('How much of maxConcurrency one organisation, or one destination of the file, may occupy (a fifth)'),
  logLevel: logLevel.optional(),
  env: z.record(z.string(), anyText).default({}),
});

const lifetime = duration(SECOND, 3650 * DAY);
const retention: z.ZodType<{ runs?: number; blocks?: number }> = z.union(
  [
    lifetime.transform((runs) => ({ runs })),
    section({
      runs: lifetime.optional().describe('How long a finished run is kept (30d)'),
      blocks: lifetime.optional().describe('How long markers, detections and patched fields are kept (for ever)'),
    }),
  ],
  SHORT_OR_LONG,
);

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
    uploadsVia: uploadsViaSchema
      .optional()
      .describe("The SNS topics and EventBridge rules that pass the bucket's events on"),
  }).optional(),
  retention: retention.optional().describe('How long things are kept. A plain duration means runs'),
  tenantWorkflows: section({
    operations: z
      .array(operationName)
      .max(LIMITS.operations)
      .default([])
      .describe('The stages that a tenant may place'),
    paths: z
      .array(pathFrom(CONDITION_ROOTS))
      .max(100)
      .default([])
      .describe('All that it may read, besides device, key and the results of its own stages'),
    maxTimeout: duration(SECOND, 30 * DAY)
      .optional()
      .describe("The longest timeout of a tenant's stage. Default: the file's longest for that operation, or 24h"),
  })
    .optional()
    .describe('Lets each tenant store workflows of its own'),
  forwarder: forwarderSchema.prefault({}),
  events: eventsSchema.optional().describe('Where to publish events: a destination, a bus, or both'),
});

export type ConfigFile = z.infer<typeof configSchema>;

export const ROOT_KEYS: readonly string[] = Object.keys(configSchema.shape);
export const WORKFLOWS_KEYS: readonly string[] = Object.keys(workflows.shape);
export const SERVICE_KEYS: readonly string[] = Object.keys(service.shape);
