import { quote } from '../../contract/text.ts';
import type { Worker } from './interfaces.ts';

// A worker's settings mostly come from the environment, so each is checked before the first invocation needs it.

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function checkOrigin(text: string | undefined): string {
  if (!text || !URL.canParse(text)) {
    throw new TypeError(`callbackOrigin must be the URL of the Stagewire API, not ${text ? quote(text) : 'empty'}`);
  }
  const { protocol, hostname, origin } = new URL(text);
  if (protocol === 'https:' || (protocol === 'http:' && LOOPBACK.test(hostname))) return origin;
  throw new TypeError('callbackOrigin must start with https://, unless it is on loopback: the token travels to it');
}

/** Never repeats the token, as `fetch` would in its own complaint about a header. */
export function checkToken(text: string | undefined): string {
  const token = text?.trim();
  if (!token) throw new TypeError('token is missing; ask the operator for one with the scope workflow-runs.update');
  if (!/^[!-~]+$/.test(token))
    throw new TypeError('token holds a space or a line break; give it alone, without "Bearer"');
  return token;
}

/** `Number(undefined)` is the usual way to get here. */
export function checkCount(name: string, value: number, least = 1, most = Number.POSITIVE_INFINITY): number {
  if (value >= least && value <= most && Math.floor(value) === value) return value;
  const range = Number.isFinite(most) ? `from ${least} to ${most}` : `of at least ${least}`;
  throw new TypeError(`${name} must be a whole number ${range}, not ${String(value)}`);
}

export function checkPostsResults({ resultInResponse }: Worker, adapter: string): void {
  if (resultInResponse) throw new TypeError(`${adapter} has no response to put a result in; remove resultInResponse`);
}
