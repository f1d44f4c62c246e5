import { gunzipSync } from 'node:zlib';
import type { APIGatewayProxyEvent, APIGatewayProxyResult } from 'aws-lambda';
import { InputError } from '../contract/errors.ts';
import { formatBytes } from '../contract/limits.ts';
import { decodeText } from '../contract/text.ts';

/** A REST API's event, or an HTTP API's in payload format 1.0, which is the same. */
export type GatewayEvent = APIGatewayProxyEvent;

export interface Request {
  readonly method: string;
  /** Percent-encoded, and without a stage or a custom domain's base path. */
  readonly path: string;
  readonly query: ReadonlyMap<string, string>;
  header(name: string): string | undefined;
  /** The body, inflated and decoded. Throws an InputError past `maxBytes`. */
  text(maxBytes: number): string;
}

export interface Response {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body: string;
}

export function json(status: number, value: object): Response {
  return { status, body: JSON.stringify(value) };
}

export function toRequest(event: GatewayEvent): Request {
  const headers = new Map(Object.entries(event.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]));
  return {
    method: event.httpMethod,
    path: routedPath(event.resource, event.path, event.pathParameters ?? {}),
    query: new Map(Object.entries(event.queryStringParameters ?? {}).map(([name, value]) => [name, value ?? ''])),
    header: (name) => headers.get(name),
    text: (maxBytes) => decodeBody(Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8'), maxBytes),
  };
}

/** The event's own path may start with a stage or a base path. The route that the gateway matched never does. */
function routedPath(
  template: string | undefined,
  path: string,
  parameters: Record<string, string | undefined>,
): string {
  if (!template?.startsWith('/')) return path;
  return template.replace(/\{(\w+)(\+?)\}/g, (_, name: string, greedy: string) => {
    const value = parameters[name] ?? '';
    return greedy ? value : value.replaceAll('/', '%2F');
  });
}

function decodeBody(received: Buffer, maxBytes: number): string {
  const tooLarge = (): InputError =>
    new InputError(
      'too_large',
      `the body is over the limit of ${formatBytes(maxBytes)}; send a reference to large data`,
    );
  let bytes = received;
  // By its first bytes, not by the header: a REST API inflates a body itself and may leave the header in place.
  if (bytes[0] === 0x1f && bytes[1] === 0x8b) {
    try {
      bytes = gunzipSync(received, { maxOutputLength: maxBytes });
    } catch (error) {
      if (error instanceof RangeError) throw tooLarge();
      throw new InputError('invalid_encoding', 'the body starts as gzip but cannot be inflated; send it whole');
    }
  }
  if (bytes.length > maxBytes) throw tooLarge();
  return decodeText(bytes, 'the body');
}

export function toResult({ status, headers, body }: Response): APIGatewayProxyResult {
  const defaults = {
    'content-type': 'application/json',
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
  };
  return { statusCode: status, headers: { ...defaults, ...headers }, body };
}
