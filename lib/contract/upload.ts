import * as z from 'zod/mini';
import { InputError } from './errors.ts';
import { type Json, member, parseJson } from './json.ts';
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

const time = z.string().check(z.refine((text) => Date.parse(text) >= 0, 'must be an ISO 8601 time'));
const bucket = z.object({ name: z.string() });
const object = { key: z.string(), size: z.optional(numeric(z.number())) };

const notificationSchema = z.object({
  Records: listOf(
    z.object({
      eventName: z.string(),
      eventTime: time,
      s3: z.object({ bucket, object: z.object({ ...object, eTag: z.optional(z.string()) }) }),
    }),
  ),
});

const bridgeEventSchema = z.object({
  time,
  detail: z.object({ bucket, object: z.object({ ...object, etag: z.optional(z.string()) }) }),
});

/**
 * The uploads that a message tells of: S3's notification or EventBridge's event, bare or in SNS's envelope. S3's test
 * event and events of other kinds tell of none.
 */
export function parseNotification(text: string): Upload[] {
  const outer = parseJson(text, 'the notification');
  const enclosed = member(outer, 'Type') === 'Notification' && member(outer, 'Message');
  const body = typeof enclosed === 'string' ? parseJson(enclosed, "the topic's message") : outer;
  if (member(body, 'Event') === 's3:TestEvent') return [];
  if (member(body, 'Records') !== undefined) return fromNotification(body);
  if (member(body, 'source') === 'aws.s3') return fromBridge(body);
  throw new InputError(
    'invalid_message',
    member(body, 'Type') === 'SubscriptionConfirmation'
      ? 'a topic asks to subscribe this queue; confirm that with the Token in this message'
      : "this is no event of S3's; send the bucket's notification or its EventBridge event unchanged",
  );
}

function fromNotification(body: Json): Upload[] {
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

/** Unlike a notification, EventBridge's event has the key as it is. */
function fromBridge(body: Json): Upload[] {
  const type = member(body, 'detail-type');
  if (type === 'AWS API Call via CloudTrail') {
    throw new InputError('invalid_message', `CloudTrail's event has no size; have the rule match "Object Created"`);
  }
  if (type !== 'Object Created') return [];
  const { time, detail } = validate(bridgeEventSchema, body, 'invalid_message');
  const { key, size = 0, etag } = detail.object;
  return [{ bucket: detail.bucket.name, key, size, eTag: etag, time: Date.parse(time) }];
}

/** S3 encodes a key as a form does, with `+` for a space. */
function decodeKey(encoded: string): string {
  try {
    return decodeURIComponent(encoded.replaceAll('+', ' '));
  } catch {
    throw new InputError('invalid_message', `the key ${quote(encoded)} is not percent-encoded UTF-8`);
  }
}
