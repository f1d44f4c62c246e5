import { type Command, InvalidArgumentError } from 'commander';
import { DAY, parseDuration } from '../../contract/duration.ts';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { tenantFrom } from '../../contract/hand-off.ts';
import { SCOPES, type Scope } from '../../contract/scopes.ts';
import { clip, printable, quote } from '../../contract/text.ts';
import { suggest } from '../../input/findings.ts';
import type { TokenRecord } from '../../store/tokens.ts';
import { issueToken, rotateSigningKey } from '../../tokens/issue.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { note, paintState, present, table } from '../output.ts';

interface CreateOptions extends StackOptions {
  organisation: string;
  project?: string;
  scope: Scope[];
  name: string;
  expires: string;
  keyPrefix?: string;
}

export function addToken(program: Command): void {
  const token = program.command('token').description("create, list and revoke the API's tokens");
  withExamples(
    withStackOptions(token.command('create'))
      .description('create a token, and print it this once')
      .requiredOption('--organisation <id>', 'the organisation that it is confined to')
      .option('--project <id>', "the project that it is confined to (default: the organisation's id)")
      .requiredOption('--scope <scope...>', `what it may do: ${SCOPES.join(', ')}`, collectScopes)
      .option('--name <text>', 'what it is for', '')
      .option('--expires <when>', 'a duration such as 90d, an ISO 8601 time, or "never"', '365d')
      .option('--key-prefix <prefix>', 'what the key of a hand-off must start with; "" allows any key')
      .action(create),
    'stagewire token create --organisation acme --scope workflow-runs.update --name "Acme\'s worker"',
    'stagewire token create --organisation acme --scope workflow-runs.create --key-prefix acme/ --stack stagewire',
  );
  withExamples(
    withStackOptions(token.command('list')).description('list tokens').action(list),
    'stagewire token list --json',
  );
  withExamples(
    withStackOptions(token.command('revoke')).description('revoke a token at once').argument('<id>').action(revoke),
    'stagewire token revoke 5f0c2d9e8a7b6c5d4e3f2a1b',
  );
  withExamples(
    withStackOptions(token.command('rotate-key'))
      .description('sign new tokens with a new key; issued tokens keep working')
      .action(rotateKey),
    'stagewire token rotate-key --stack stagewire',
  );
}

function collectScopes(value: string, earlier: Scope[] = []): Scope[] {
  const scopes = value.split(',').map((name) => {
    const scope = SCOPES.find((known) => known === name || known === `workflow-runs.${name}`);
    if (!scope) throw new InvalidArgumentError(`There is no such scope; ${suggest(name, SCOPES)}`);
    return scope;
  });
  return [...new Set([...earlier, ...scopes])];
}

function parseExpiry(text: string, now: number): number | undefined {
  if (text === 'never') return undefined;
  const time = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : now + (parseDuration(text) ?? Number.NaN);
  if (time > now && time < now + 36_500 * DAY) return time;
  throw new UsageError('usage', '--expires must be a duration such as 90d, an ISO 8601 time in the future, or "never"');
}

async function create(options: CreateOptions): Promise<void> {
  const { scope: scopes, keyPrefix } = options;
  if (scopes.includes('workflow-runs.create') && keyPrefix === undefined) {
    throw new UsageError(
      'usage',
      'the create scope needs --key-prefix, which confines it to some recordings; --key-prefix "" allows all',
    );
  }
  const tenant = tenantFrom({ organisationId: options.organisation, projectId: options.project ?? null });
  const request = {
    tenant,
    scopes,
    keyPrefix,
    name: clip(options.name, 256),
    expiresAt: parseExpiry(options.expires, Date.now()),
  };
  const { record, token } = await withStack(options, ({ tokens, tokenKeys }) => issueToken(tokens, tokenKeys, request));
  const view = viewOf(record);
  note(`Token ${record.id} expires ${view.expiresAt ?? 'never'}. It is not stored, so keep it now.`);
  present(options, { ...view, token }, () => token);
}

async function list(options: StackOptions): Promise<void> {
  const tokens = (await withStack(options, (stack) => stack.tokens.list())).map(viewOf);
  present(options, { tokens }, () => {
    if (tokens.length === 0) return 'There are no tokens. `stagewire token create` makes one.';
    const rows = tokens.map(({ id, name, organisationId, projectId, scopes, expiresAt, state }) => [
      ...[id, name, organisationId, projectId].map(printable),
      scopes.map((scope) => scope.replace('workflow-runs.', '')).join(','),
      expiresAt?.slice(0, 10) ?? 'never',
      paintState(state),
    ]);
    return table(['ID', 'NAME', 'ORGANISATION', 'PROJECT', 'SCOPES', 'EXPIRES', 'STATE'], rows);
  });
}

async function revoke(id: string, options: StackOptions): Promise<void> {
  const revoked = await withStack(options, async ({ tokens }) => {
    const record = /^[0-9a-f]{24}$/.test(id) ? await tokens.withId(id) : undefined;
    // A whole token, pasted by mistake, is not repeated.
    const shown = id.length > 40 ? 'that long' : quote(id);
    if (!record)
      throw new CommandError('not_found', `no token has an id ${shown}; \`stagewire token list\` shows the ids`);
    const changed = { ...record, revokedAt: record.revokedAt ?? Date.now() };
    await tokens.save(changed);
    return changed;
  });
  present(options, viewOf(revoked), () => `Token ${id} is revoked.`);
}

async function rotateKey(options: StackOptions): Promise<void> {
  const rotation = await withStack(options, ({ tokens, tokenKeys }) => rotateSigningKey(tokens, tokenKeys));
  const names = (ids: readonly string[]): string => printable(ids.join(', ')) || 'none';
  const { keyId, kept, dropped } = rotation;
  present(
    options,
    rotation,
    () => `${keyId} signs new tokens. Still accepted: ${names(kept)}. Dropped: ${names(dropped)}.`,
  );
}

interface TokenView extends Pick<TokenRecord, 'id' | 'name' | 'scopes' | 'keyPrefix' | 'keyId'> {
  organisationId: string;
  projectId: string;
  state: 'active' | 'expired' | 'revoked';
  createdAt?: string;
  expiresAt?: string;
  revokedAt?: string;
}

function viewOf({ tenant, createdAt, expiresAt, revokedAt, ...rest }: TokenRecord): TokenView {
  const iso = (time: number | undefined): string | undefined =>
    time === undefined ? undefined : new Date(time).toISOString();
  const expired = expiresAt !== undefined && expiresAt <= Date.now();
  const state = revokedAt !== undefined ? 'revoked' : expired ? 'expired' : 'active';
  return { ...rest, ...tenant, state, createdAt: iso(createdAt), expiresAt: iso(expiresAt), revokedAt: iso(revokedAt) };
}
