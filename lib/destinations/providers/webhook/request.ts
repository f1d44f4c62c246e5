import type { Settings } from '../../core/transport.ts';
import { DeliveryError } from '../../net/causes.ts';
import type { HttpAnswer } from '../../net/http.ts';
import type { WebhookDestination } from './destination.ts';

// What a delivery and a token request have in common.

export function isHeaderValue(value: string): boolean {
  return /^[\t -~]*$/.test(value);
}

/** The headers that are the same on every delivery, by their names in lower case. */
export function fixedHeaders(
  { headers, headersFromEnv }: WebhookDestination,
  { secret }: Settings,
): Record<string, string> {
  const secrets = Object.entries(headersFromEnv).map(([header, name]): [string, string] => {
    const value = secret(name).trim();
    if (isHeaderValue(value)) return [header, value];
    throw new DeliveryError(
      `the secret ${name} cannot be the header ${header}; it must be printable ASCII on one line`,
    );
  });
  const own = [...Object.entries(headers), ...secrets].map(([name, value]) => [name.toLowerCase(), value]);
  return { 'user-agent': 'Stagewire', ...Object.fromEntries(own) };
}

/** Some services put their key in the URL: in its query, or as a long step of its path. */
export function keysIn(url: string): string[] {
  const { search, searchParams, pathname } = new URL(url);
  return [
    search.slice(1),
    ...[...searchParams.values()].filter((value) => value.length >= 5),
    ...pathname.split('/').filter((step) => step.length >= 16),
  ];
}

/** An answer that is no success, as it would follow "the endpoint". */
export function describeAnswer({ status, headers, text }: HttpAnswer, quote: (text: string) => string): string {
  if (status >= 300 && status < 400) {
    const place = quote(headers.location?.split(/[?#]/)[0] ?? '');
    return `answered ${status}${place && ` with a redirect to ${place}`}; redirects are not followed, so check the url and its credentials`;
  }
  const said = headers['content-encoding'] ? '' : quote(text.slice(0, 4096));
  return `answered ${status}${said && `: ${said}`}`;
}
