import * as z from 'zod';
import { DAY, SECOND } from '../contract/duration.ts';
import { LIMITS } from '../contract/limits.ts';
import {
  anyText,
  duration,
  flag,
  integer,
  oneOf,
  operationName,
  positiveNumber,
  section,
  text,
  textLike,
  timeZone,
} from '../input/scalars.ts';
import { OUTCOMES } from '../workflow/definition.ts';
import { FIELD_ROOTS } from '../workflow/facts.ts';
import { conditionMode, conditionSchema, pathFrom } from './condition-schema.ts';
import { daySchema, hoursSchema, SECONDS_PER_DAY } from './hours.ts';
import { valuesSchema } from './params.ts';

// One workflow, as the file and a tenant write it.

const shortText = textLike(z.string().max(LIMITS.idBytes));

const need = section({
  operation: anyText.optional().describe('Holds when this is a key of inputs or results'),
  outcome: oneOf(OUTCOMES).optional().describe('Holds when that stage failed or timed out, or was skipped, instead'),
  condition: conditionSchema.optional(),
  conditions: z.array(conditionSchema).optional().describe('In place of condition'),
  conditionMode,
})
  .refine(({ operation, outcome }) => !outcome || operation, {
    path: ['outcome'],
    message: 'needs an operation beside it: the stage whose failure or skip this takes up',
  })
  .refine(({ condition, conditions }) => !condition || !conditions, {
    path: ['conditions'],
    message: 'cannot stand beside condition; keep one',
  });

export const stageKeys = {
  name: anyText.optional(),
  description: anyText.optional(),
  enabled: flag.default(true),
  dispatch: oneOf(['always', 'conditional']).default('always'),
  needs: z.array(need).max(1000).default([]),
  needsMode: oneOf(['any', 'all']).default('any'),
  timeout: duration(SECOND, 30 * DAY)
    .optional()
    .describe('How long the stage may stay open (24h)'),
  cooldown: duration(SECOND, 30 * DAY)
    .optional()
    .describe('It fires once for a device within this much recording time'),
  sequential: flag
    .default(false)
    .describe("A device's clips take it one at a time, and each gets the last one's result"),
  params: valuesSchema.default({}).describe("Values for the parameters that the operation's service declares"),
  fields: z
    .record(text, section({ path: pathFrom(FIELD_ROOTS), required: flag.default(false) }))
    .optional()
    .describe("For a tenant's own stage: what it sends besides its binding's fields"),
};

const scheduleDay = section({
  day: integer(0, 6).describe('0 is Sunday'),
  enabled: flag.optional(),
  timezone: timeZone.optional(),
  segments: z
    .array(section({ start: integer(0, SECONDS_PER_DAY).default(0), end: integer(0, SECONDS_PER_DAY) }))
    .default([])
    .describe('Seconds since midnight on the wall clock; end is excluded'),
});

const trigger = section({
  type: oneOf(['automatic', 'manual']).default('automatic'),
  devices: z.array(section({ key: text, name: anyText.optional() })).default([]),
  siteIds: z.array(text).default([]).describe('The device is at one of these sites'),
  groupIds: z.array(text).default([]).describe('The device is in one of these groups'),
  classifications: z
    .array(text)
    .default([])
    .describe('An object in inputs.classify.details is classified as one of these'),
  conditions: z.array(conditionSchema).default([]),
  conditionMode,
  hours: hoursSchema.optional().describe('Such as 22:00-06:00. A night belongs to the day on which it starts'),
  days: z.array(daySchema).default([]).describe('Default: every day'),
  timezone: timeZone.optional().describe('Of hours and days (UTC)'),
  weeklySchedule: z.array(scheduleDay).default([]),
  sample: positiveNumber(0, 1).optional().describe('The share of recordings that it takes, always the same ones'),
  surfaces: z.array(anyText).optional().describe("Where Hub's interface offers a manual launch; ignored here"),
});

export const definitionSchema = section({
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

export type Definition = z.infer<typeof definitionSchema>;
