import { type Command, Option } from 'commander';
import { HOUR, MINUTE } from '../../../contract/duration.ts';
import { CommandError, messageOf } from '../../../contract/errors.ts';
import { SCOPES } from '../../../contract/scopes.ts';
import { printable } from '../../../contract/text.ts';
import { issueToken, OPERATOR, revokeToken, type TokenRequest } from '../../../tenants/issue-token.ts';
import { type Target, withStack } from '../../connect.ts';
import { parseTimeout, type StackOptions, withExamples, withStackOptions } from '../../options.ts';
import { note, present } from '../../output.ts';
import { type Call, caller, RUNS, type Session } from './call.ts';
import { withPullDestinations } from './destinations.ts';
import { checkEvent, checkUpload, uniqueName } from './product.ts';
import { followRun } from './run.ts';

interface Options extends StackOptions {
  workflow: string;
  organisation: string;
  project?: string;
  apiUrl?: string;
  timeout: number;
  allowUndelivered?: boolean;
  upload?: string;
}

type Rights = Pick<TokenRequest, 'tenant' | 'scopes' | 'keyPrefix' | 'operator'>;

/** No customer's runs are in this project, so the test may route and claim its work. */
const OWN_PROJECT = 'smoke-test';

export function addSmoke(program: Command): void {
  const command = program
    .command('smoke')
    .description('launch one workflow, play its worker, and see it complete; its destinations really are called')
    .option('--workflow <key>', 'a workflow with a manual trigger', 'gate-check')
    .option('--organisation <id>', "the run's organisation", OWN_PROJECT)
    .option('--project <id>', "the run's project (default: the organisation's id)")
    .option('--api-url <url>', "where the API is reached (default: the stack's output)")
    .addOption(
      new Option('--timeout <duration>', 'how long the run may take').argParser(parseTimeout).default(2 * MINUTE, '2m'),
    )
    .option('--allow-undelivered', 'answer a stage whose destination cannot be reached, such as that of the example')
    .option('--upload <key>', "also upload to this key, with a * for the file's name, and see a run open")
    .action(smoke);
  withExamples(
    withStackOptions(command),
    'stagewire smoke --workflow inspection',
    'stagewire smoke --stack stagewire --workflow second-opinion --allow-undelivered',
  );
}

async function smoke(options: Options): Promise<void> {
  const passed: string[] = [];
  const pass = (check: string): void => {
    passed.push(check);
    note(`ok  ${printable(check)}`);
  };
  await withStack(options, (stack) => checkAll(stack, options, pass)).catch((error: unknown) => {
    throw new CommandError('refused', `the smoke test failed: ${messageOf(error)}`);
  });
  present(options, { passed }, () => 'The smoke test passed.');
}

async function launch({ call, pass }: Session, workflowId: string): Promise<string> {
  const { runs } = await call<{ runs: { runId: string }[] }>(202, 'POST', RUNS, {
    operation: 'event',
    origin: 'manual',
    workflowId,
    key: `smoke-test/${uniqueName()}.mp4`,
    device: { deviceKey: 'smoke-test' },
    inputs: { classify: { properties: ['person'], objectCount: 1, details: [] } },
  });
  const runId = runs[0]?.runId ?? '';
  pass(`the API opened run ${runId}`);
  return runId;
}

async function checkAll(stack: Target, options: Options, pass: Session['pass']): Promise<void> {
  const { live, outputs, tokens, tokenKeys } = stack;
  const timeoutMs = options.timeout;
  if (!live) throw new Error('the local stack is not running; start it with `stagewire dev`');
  const apiUrl = (options.apiUrl ?? outputs.ApiUrl).replace(/\/$/, '');
  const tenant = { organisationId: options.organisation, projectId: options.project ?? options.organisation };

  async function withToken(rights: Rights, use: (call: Call) => Promise<unknown>): Promise<Call> {
    const request = { name: 'smoke test', ...rights, expiresAt: Date.now() + 2 * timeoutMs + HOUR, transient: true };
    const { record, token } = await issueToken(tokens, tokenKeys, request);
    const call = caller(apiUrl, token);
    await use(call).finally(() => revokeToken(tokens, record));
    return call;
  }

  const revoked = await withToken({ tenant, scopes: SCOPES, keyPrefix: 'smoke-test/' }, async (call) => {
    const session = { call, pass };
    const pulls = tenant.projectId === OWN_PROJECT;
    const run = async (): Promise<void> => {
      const runId = await launch(session, options.workflow);
      await followRun(session, runId, { ...options, timeoutMs, pulls });
      await checkEvent(session, stack, { runId, tenant }, timeoutMs);
    };
    if (options.upload !== undefined) await checkUpload(session, stack, options.upload, timeoutMs);
    await (pulls ? withPullDestinations(session, run) : run());
    await call(200, 'GET', '/markers?device=smoke-test');
    pass('the API searched markers');
  });
  await revoked(401, 'GET', RUNS);
  pass('the API refused a revoked token');
  await withToken(OPERATOR, (call) => call(200, 'GET', '/overview'));
  pass("an operator's token read the overview");
}
