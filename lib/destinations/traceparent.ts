import { randomBytes } from 'node:crypto';
import { hash } from '../contract/identities.ts';

/** W3C Trace Context. A `traceId` may be any text; one that is no trace id is hashed into one, the same each time. */
export function traceparentOf(traceId: string): string {
  const digits = traceId.replaceAll('-', '').toLowerCase();
  const trace = /^(?!0{32})[0-9a-f]{32}$/.test(digits) ? digits : hash(traceId).slice(0, 32);
  return `00-${trace}-${randomBytes(8).toString('hex')}-01`;
}

/** The trace id in a `traceparent` header. The standard has a receiver ignore one that is not valid. */
export function traceIdIn(header = ''): string | undefined {
  const valid = /^(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}((?<!^00.*)-.*)?$/;
  return valid.exec(header.trim())?.[1];
}
