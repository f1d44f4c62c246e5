import { type Command, InvalidArgumentError, Option } from 'commander';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { tenantFrom } from '../../contract/hand-off.ts';
import { SCOPES, type Scope } from '../../contract/scopes.ts';
import { clip, printable, quote } from '../../contract/text.ts';
import { suggest } from '../../input/findings.ts';
import {
  issueToken,
  OPERATOR,
  revokeIssued,
  revokeToken,
  rotateSigningKey,
  type TokenRequest,
} from '../../tenants/issue-token.ts';
import { DEFAULT_EXPIRY, EXPIRY_FORM, operationName, parseExpiry } from '../../tenants/token-request.ts';
import { tokenView } from '../../tenants/token-view.ts';
import { noteInLog } from '../audit.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { note, paintState, plural, present, table } from '../output.ts';

interface CreateOptions extends StackOptions {
  operator?: boolean;
  organisation?: string;
  project?: string;
  scope?: Scope[];
  operation?: string[];
  name: string;
  expires: string;
  keyPrefix?: string;
}

export function addToken(program: Command): void {
  const token = program.command('token').description("create, list and revoke the API's tokens");
  withExamples(
    withStackOptions(token.command('create'))
      .description('create a token, and print it this once')
      .option('--organisation <id>', 'the organisation that it is confined to')
      .option('--project <id>', "the project that it is confined to, or '*' for all (default: the organisation's id)")
      .option('--scope <scope...>', `what it may do: ${SCOPES.join(', ')}`, collectScopes)
      .option(
        '--operation <name...>',
        'the only operations for which it claims, answers and reads media',
        collectOperations,
      )
      .option('--name <text>', 'what it is for', '')
      .option('--expires <when>', 'a duration such as 90d, an ISO 8601 time, or "never"', DEFAULT_EXPIRY)
      .option('--key-prefix <prefix>', 'the folder of the keys that it may hand off; "" allows any key')
      .addOption(
        new Option('--operator', 'every scope, for whichever tenant a request names').conflicts([
          'organisation',
          'project',
          'scope',
          'operation',
          'keyPrefix',
        ]),
      )
      .action(create),
    'stagewire token create --operator --name "Our back end"',
    'stagewire token create --organisation acme --scope workflow-runs.update --operation analyse --name "Acme\'s worker"',
    'stagewire token create --organisation acme --scope workflow-runs.create --key-prefix acme/ --stack stagewire',
  );
  withExamples(
    withStackOptions(token.command('list')).description('list tokens').action(list),
    'stagewire token list --json',
  );
  withExamples(
    withStackOptions(token.command('revoke'))
      .description('revoke a token at once')
      .argument('<id>')
      .option('--issued', 'also the tokens that it issued')
      .action(revoke),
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

function collectOperations(value: string, earlier: string[] = []): string[] {
  const names = value.split(',');
  if (!names.every((name) => operationName.safeParse(name).success))
    throw new InvalidArgumentError("Use an operation's name.");
  return [...new Set([...earlier, ...names])];
}

/** What the token covers and may do. */
function reachOf({
  operator,
  organisation,
  project,
  scope: scopes,
  operation: operations,
  keyPrefix,
}: CreateOptions): Omit<TokenRequest, 'name'> {
  if (operator) return OPERATOR;
  if (organisation === undefined || !scopes) {
    throw new UsageError(
      'usage',
      `required option '${scopes || organisation === undefined ? '--organisation <id>' : '--scope <scope...>'}' not specified`,
    );
  }
  if (scopes.includes('workflow-runs.create') && keyPrefix === undefined) {
    throw new UsageError(
      'usage',
      'the create scope needs --key-prefix, which confines it to some recordings; --key-prefix "" allows all',
    );
  }
  return {
    tenant: tenantFrom({ organisationId: organisation, projectId: project ?? null }),
    scopes,
    operations,
    keyPrefix,
  };
}

async function create(options: CreateOptions): Promise<void> {
  const reach = reachOf(options);
  const expiry = parseExpiry(options.expires, Date.now());
  if (!expiry) throw new UsageError('usage', `--expires must be ${EXPIRY_FORM}`);
  const request = { ...reach, ...expiry, name: clip(options.name, 256) };
  const { record, token } = await withStack(options, async (stack) => {
    const issued = await issueToken(stack.tokens, stack.tokenKeys, request);
    const detail = request.operator ? 'operator' : [...request.scopes, ...(request.operations ?? [])].join(' ');
    await noteInLog(stack, { action: 'token.created', ...request.tenant, subject: issued.record.id, detail });
    return issued;
  });
  const view = tokenView(record);
  note(`Token ${record.id} expires ${view.expiresAt ?? 'never'}. It is not stored, so keep it now.`);
  present(options, { ...view, token }, () => token);
}

async function list(options: StackOptions): Promise<void> {
  const tokens = (await withStack(options, (stack) => stack.tokens.list())).map(tokenView);
  present(options, { tokens }, () => {
    if (tokens.length === 0) return 'There are no tokens. `stagewire token create` makes one.';
    const rows = tokens.map(
      ({ id, name, organisationId, projectId, operator, scopes, operations, issuer, issuedBy, expiresAt, state }) => [
        ...[id, name, organisationId, projectId].map(printable),
        operator ? 'operator' : scopes.map((scope) => scope.replace('workflow-runs.', '')).join(','),
        operations?.join(',') ?? 'all',
        issuedBy ? `${issuer} ${issuedBy}` : issuer,
        expiresAt?.slice(0, 10) ?? 'never',
        paintState(state),
      ],
    );
    return table(['ID', 'NAME', 'ORGANISATION', 'PROJECT', 'SCOPES', 'OPERATIONS', 'ISSUER', 'EXPIRES', 'STATE'], rows);
  });
}

async function revoke(id: string, options: StackOptions & { issued?: boolean }): Promise<void> {
  const { revoked, issued } = await withStack(options, async (stack) => {
    const record = await stack.tokens.withId(id);
    // A whole token, pasted by mistake, is not repeated.
    const shown = id.length > 40 ? 'that long' : quote(id);
    if (!record)
      throw new CommandError('not_found', `no token has an id ${shown}; \`stagewire token list\` shows the ids`);
    const changed = record.revokedAt === undefined ? [await revokeToken(stack.tokens, record)] : [];
    const issued = options.issued ? await revokeIssued(stack.tokens, record) : [];
    for (const each of [...changed, ...issued]) {
      await noteInLog(stack, { action: 'token.revoked', ...each.tenant, subject: each.id });
    }
    return { revoked: changed[0] ?? record, issued: issued.map((each) => each.id) };
  });
  const others = options.issued ? `, with ${plural(issued.length, 'token')} that it issued` : '';
  present(options, { ...tokenView(revoked), issued }, () => `Token ${id} is revoked${others}.`);
}

async function rotateKey(options: StackOptions): Promise<void> {
  const rotation = await withStack(options, async (stack) => {
    const rotated = await rotateSigningKey(stack.tokens, stack.tokenKeys);
    await noteInLog(stack, { action: 'token.keyRotated', subject: rotated.keyId });
    return rotated;
  });
  const names = (ids: readonly string[]): string => printable(ids.join(', ')) || 'none';
  const { keyId, kept, dropped } = rotation;
  present(
    options,
    rotation,
    () => `${keyId} signs new tokens. Still accepted: ${names(kept)}. Dropped: ${names(dropped)}.`,
  );
}
