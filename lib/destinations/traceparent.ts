import { randomBytes } from 'node:crypto';
import { hash } from '../contract/identities.ts';

/** W3C Trace Context. A `traceId` may be any text; one that is no trace id is hashed into one, the same each time. */
export function traceparentOf(traceId: string): string {
  const digits = traceId.replaceAll('-', '').toLowerCase();
  const trace = /^(?!0{32})[0-9a-f]{32}$/.test(digits) ? digits : hash(traceId).slice(0, 32);
  return `00-${trace}-${randomBytes(8).toString('hex')}-01`;
}
