import { gzipSync } from 'node:zlib';
import { messageOf } from '../../../contract/errors.ts';
import { clip } from '../../../contract/text.ts';

/** Calls the API, and throws on any other status than the one expected. */
export type Call = <T>(status: number, method: string, path: string, body?: object, encoding?: 'gzip') => Promise<T>;

export const RUNS = '/workflows/runs';

/** The API under one token, and the record of what has passed. */
export interface Session {
  readonly call: Call;
  pass(check: string): void;
}

export function caller(apiUrl: string, token: string): Call {
  return async (status, method, path, value, encoding) => {
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      ...(encoding && { 'content-encoding': encoding }),
    };
    const body = encoding ? gzipSync(JSON.stringify(value)) : JSON.stringify(value);
    const request = { method, headers, body, signal: AbortSignal.timeout(60_000) };
    const response = await fetch(apiUrl + path, request).catch((error: Error) => {
      throw new Error(`${apiUrl} cannot be reached: ${messageOf(error.cause ?? error)}`);
    });
    const text = await response.text();
    if (response.status === status) return JSON.parse(text || '{}');
    const sent = encoding ? ` in ${encoding}` : '';
    throw new Error(`${method} ${path}${sent} answered ${response.status}, not ${status}: ${clip(text, 500)}`);
  };
}
