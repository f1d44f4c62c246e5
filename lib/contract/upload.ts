import * as z from 'zod/mini';
import { InputError } from './errors.ts';
import { member, parseJson } from './json.ts';
import { quote } from './text.ts';
import { listOf, numeric, validate } from './validation.ts';

/** An object that was created in a bucket. */
export interface Upload {
  readonly bucket: string;
  readonly key: string;
  readonly size: number;
  readonly eTag?: string;
  /** Unix milliseconds. */
  readonly time: number;
}

const notificationSchema = z.object({
  Records: listOf(
    z.object({
      eventName: z.string(),
      eventTime: z.string().check(z.refine((text) => Date.parse(text) >= 0, 'must be an ISO 8601 time')),
      s3: z.object({
        bucket: z.object({ name: z.string() }),
        object: z.object({ key: z.string(), size: z.optional(numeric(z.number())), eTag: z.optional(z.string()) }),
      }),
    }),
  ),
});

/** The uploads that an S3 notification tells of. Its test event and events of other kinds tell of none. */
export function parseNotification(text: string): Upload[] {
  const body = parseJson(text, 'the notification');
  if (member(body, 'Event') === 's3:TestEvent') return [];
  if (member(body, 'Records') === undefined) {
    throw new InputError('invalid_message', 'this is no S3 notification; have the bucket notify the queue directly');
  }
  return validate(notificationSchema, body, 'invalid_message')
    .Records.filter(({ eventName }) => eventName.startsWith('ObjectCreated:'))
    .map(({ eventTime, s3: { bucket, object } }) => ({
      bucket: bucket.name,
      key: decodeKey(object.key),
      size: object.size ?? 0,
      eTag: object.eTag,
      time: Date.parse(eventTime),
    }));
}

/** S3 encodes a key as a form does, with `+` for a space. */
function decodeKey(encoded: string): string {
  try {
    return decodeURIComponent(encoded.replaceAll('+', ' '));
  } catch {
    throw new InputError('invalid_message', `the key ${quote(encoded)} is not percent-encoded UTF-8`);
  }
}
