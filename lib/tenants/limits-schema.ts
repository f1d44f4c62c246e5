import * as z from 'zod';

const count = (most: number) => z.int().min(0).max(most).nullish();

/** A key that is missing or null sets no limit. */
export const limitsSchema = z.strictObject({
  runsPerDay: count(1_000_000_000).describe('Runs in a UTC day'),
  rateLimit: z.number().min(0.001).max(500).nullish().describe('Runs in a second'),
  destinations: count(5000).describe('Stored destinations, in place of the usual 100'),
  suspended: z.boolean().nullish().describe('It opens no runs'),
});
