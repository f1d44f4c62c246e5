import * as z from 'zod';
import { InputError } from '../../contract/errors.ts';
import { isObject, type JsonObject, member } from '../../contract/json.ts';
import { formatBytes, LIMITS } from '../../contract/limits.ts';
import { clip, quote } from '../../contract/text.ts';
import { describeIssue, formatPath } from '../../contract/validation.ts';
import { type Path, type Report, suggest } from '../../input/findings.ts';
import { checkUrl } from '../../input/urls.ts';
import type { ProviderSchema } from '../core/schema.ts';
import type { Home } from '../core/trust.ts';
import { isRefusedAddress } from '../net/network.ts';
import { tlsFaults } from '../net/pem.ts';
import type { Destination } from '../providers/index.ts';
import { providerOf } from '../providers/index.ts';
import { compileDestination, type ProviderName, providerName, SCHEMAS } from '../providers/schemas.ts';
import type { Definition } from '../sealing.ts';
import { byValueSchema, isOperatorsKey, splitSecrets } from './by-value.ts';

/** A tenant's destination, checked. */
export interface Parsed extends Omit<Definition, 'retired'> {
  /** What may be shown of it. `secrets` lists what was left out. */
  readonly shown: JsonObject;
}

export interface ParseContext {
  readonly operation: string;
  /** True on the local stack only. */
  readonly allowLoopback: boolean;
  readonly home: Home;
}

const MAX_MISTAKES_SHOWN = 5;
/** Besides those that the file's schema refuses: whatever a later release may set, and what frames a request. */
const OUR_HEADER = /^(stagewire-.*|webhook-.*|trailer|te|keep-alive|content-encoding)$/i;

/** The body of `PUT /destinations/{operation}`, for one provider. */
export function bodySchema(provider: ProviderName): z.ZodObject {
  return byValueSchema(SCHEMAS[provider].keys.extend({ provider: z.literal(provider) }));
}

export function isSigned(provider: unknown): boolean {
  const known = providerName.safeParse(provider).data;
  return known !== undefined && 'signingSecretFromEnv' in SCHEMAS[known].keys.shape;
}

export function valueAt(document: JsonObject, path: readonly string[]): unknown {
  return path.reduce<unknown>(member, document);
}

/** Checks a destination by the rules of the file, and by those for an author who is not trusted. */
export function parseDefinition(given: JsonObject, { operation, allowLoopback, home }: ParseContext): Parsed {
  assertWithinLimits(given);
  const { report, check } = collectMistakes();
  const { provider: written, ...keys } = given;
  const provider = providerName.safeParse(written);
  if (!provider.success) throw invalid(`provider ${provider.error.issues[0]?.message}`);
  const schema = SCHEMAS[provider.data] as ProviderSchema<Destination>;
  reportIssues(bodySchema(provider.data).safeParse(given, { error: describeIssue }).error, report);
  check();

  const { named, open, secrets } = splitSecrets(schema.keys, keys);
  const base = { provider: provider.data, name: operation, whenDown: 'hold' as const };
  const destination = compileDestination(base, schema.keys.parse(named), [], report);
  schema.checkTenants?.(destination, home, report);
  checkAddresses(schema, given, allowLoopback, report);
  checkHeaderNames(Object.keys(isObject(given.headers) ? given.headers : {}), report);
  const sources = Object.fromEntries(secrets.map(({ name, path }) => [name, path]));
  const values = new Map(secrets.map(({ name, value }) => [name, value]));
  const faults = [
    ...tlsFaults(destination, values),
    ...(providerOf(destination).secretFaults?.(destination, values) ?? []),
  ];
  for (const { name, fault } of faults) report.error(sources[name] ?? [], fault);
  check();

  const hidden = [...secrets.map(({ path }) => formatPath(path)), ...hideQueries(schema, open)];
  return { given, destination, sources, shown: { ...open, secrets: hidden } };
}

function assertWithinLimits(given: JsonObject): void {
  if (Buffer.byteLength(JSON.stringify(given)) > LIMITS.destinationBytes) {
    throw new InputError('too_large', `the destination is over the limit of ${formatBytes(LIMITS.destinationBytes)}`);
  }
  const { headers } = given;
  if (!isObject(headers)) return;
  if (Object.keys(headers).length > LIMITS.headers) {
    throw invalid(`headers has more entries than the limit of ${LIMITS.headers}`);
  }
  if (Buffer.byteLength(JSON.stringify(headers)) > LIMITS.headerBytes) {
    throw invalid(`headers is over the limit of ${formatBytes(LIMITS.headerBytes)}`);
  }
}

/** A patch tells spellings apart and HTTP does not, so a second one would hide a value that nobody can read back. */
function checkHeaderNames(names: readonly string[], report: Report): void {
  for (const name of names) {
    if (OUR_HEADER.test(name)) report.error(['headers', name], 'is set by the forwarder; remove it');
    const first = names.find((other) => other.toLowerCase() === name.toLowerCase()) ?? name;
    if (first !== name) report.error(['headers', name], `is the same header as ${quote(first)}; use that spelling`);
  }
}

/** Refuses at once what the guard would refuse at each delivery. A name is checked whenever it is resolved. */
function checkAddresses(
  { urls, broker }: ProviderSchema<Destination>,
  given: JsonObject,
  allowLoopback: boolean,
  report: Report,
): void {
  const guard = (url: string, path: Path): void => {
    const hostname = URL.parse(url)?.hostname;
    if (hostname && isRefusedAddress(hostname, allowLoopback)) report.error(path, 'is not a public address');
  };
  for (const path of urls) {
    const url = valueAt(given, path);
    if (url === undefined) continue;
    checkUrl(String(url), path, { target: allowLoopback ? 'local' : 'aws', report });
    guard(String(url), path);
  }
  if (broker) guard(`https://${given[broker.host]}`, [broker.host]);
}

/** Cuts the query off each URL of `open`, and names those that had one. */
function hideQueries({ urls }: ProviderSchema<Destination>, open: JsonObject): string[] {
  return urls.flatMap((path) => {
    const [parent, key = ''] = [valueAt(open, path.slice(0, -1)), path.at(-1)];
    if (!isObject(parent) || !/[?#]/.test(String(parent[key]))) return [];
    parent[key] = String(parent[key]).replace(/[?#].*/s, '');
    return [`${formatPath(path)} query`];
  });
}

function reportIssues(error: z.ZodError | undefined, report: Report): void {
  for (const issue of error?.issues ?? []) {
    const path = issue.path as Path;
    if (issue.code !== 'unrecognized_keys') {
      report.error(path, (issue.code === 'invalid_key' && issue.issues[0]?.message) || issue.message);
      continue;
    }
    for (const key of issue.keys.slice(0, MAX_MISTAKES_SHOWN + 1)) {
      const fault = isOperatorsKey(key)
        ? "is for the operator's file only; give each secret by value, and use a public address"
        : `is not a known key; ${suggest(key, issue.message.split(' '))}`;
      report.error([...path, key], fault);
    }
  }
}

/** `check` throws what has been reported. The file's messages are put in the API's terms. */
function collectMistakes(): { report: Report; check(): void } {
  const mistakes: string[] = [];
  const error = (path: Path, message: string): void => {
    const said = message.replace(/ \(or \w+FromEnv\)/, '').replaceAll('FromEnv', '');
    mistakes.push(`${clip(formatPath(path), 120) || 'the destination'} ${said}`);
  };
  return {
    report: { error, warn: () => undefined },
    check() {
      const more = mistakes.length > MAX_MISTAKES_SHOWN ? ['and more'] : [];
      if (mistakes.length > 0) throw invalid([...mistakes.slice(0, MAX_MISTAKES_SHOWN), ...more].join('. '));
    },
  };
}

export function invalid(message: string): InputError {
  return new InputError('invalid_destination', message);
}
