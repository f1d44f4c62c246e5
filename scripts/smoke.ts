// Takes one run through a deployment, and plays the customer's worker. `npm run smoke -- --help` lists the options.
import { Command } from 'commander';
import { type Target, withStack } from '../lib/cli/connect.ts';
import { type StackOptions, withStackOptions } from '../lib/cli/options.ts';
import { EXIT, note, present } from '../lib/cli/output.ts';
import { HOUR, parseDuration } from '../lib/contract/duration.ts';
import { messageOf } from '../lib/contract/errors.ts';
import { SCOPES } from '../lib/contract/scopes.ts';
import { printable } from '../lib/contract/text.ts';
import { issueToken, OPERATOR, revokeToken, type TokenRequest } from '../lib/tenants/issue-token.ts';
import { type Call, caller, pass, passed, RUNS } from './smoke/call.ts';
import { withPullDestinations } from './smoke/destinations.ts';
import { checkEvent, checkUpload, uniqueName } from './smoke/product.ts';
import { followRun } from './smoke/run.ts';

interface Options extends StackOptions {
  workflow: string;
  organisation: string;
  project?: string;
  apiUrl?: string;
  timeout: string;
  allowUndelivered?: boolean;
  upload?: string;
}

type Rights = Pick<TokenRequest, 'tenant' | 'scopes' | 'keyPrefix' | 'operator'>;

/** No customer's runs are in this project, so the test may route and claim its work. */
const OWN_PROJECT = 'smoke-test';

const options = withStackOptions(new Command('npm run smoke --'))
  .description(
    'Launch one workflow, answer its callback stages, and see it complete. Its destinations really are called.',
  )
  .option('--workflow <key>', 'a workflow with a manual trigger', 'gate-check')
  .option('--organisation <id>', "the run's organisation", OWN_PROJECT)
  .option('--project <id>', "the run's project (default: the organisation's id)")
  .option('--api-url <url>', "where the API is reached (default: the stack's output)")
  .option('--timeout <duration>', 'how long the run may take', '2m')
  .option('--allow-undelivered', 'answer a stage whose destination cannot be reached, such as that of the example')
  .option('--upload <key>', "also upload to this key, with a * for the file's name, and see a run open")
  .parse()
  .opts<Options>();

async function launch(call: Call): Promise<string> {
  const { runs } = await call<{ runs: { runId: string }[] }>(202, 'POST', RUNS, {
    operation: 'event',
    origin: 'manual',
    workflowId: options.workflow,
    key: `smoke-test/${uniqueName()}.mp4`,
    device: { deviceKey: 'smoke-test' },
    inputs: { classify: { properties: ['person'], objectCount: 1, details: [] } },
  });
  const runId = runs[0]?.runId ?? '';
  pass(`the API opened run ${runId}`);
  return runId;
}

async function smoke(stack: Target): Promise<void> {
  const { live, outputs, tokens, tokenKeys } = stack;
  const timeoutMs = parseDuration(options.timeout);
  if (!timeoutMs) throw new Error('--timeout must be a duration such as 90s or 5m');
  if (!live) throw new Error('the local stack is not running; start it with `stagewire dev`');
  const apiUrl = (options.apiUrl ?? outputs.ApiUrl).replace(/\/$/, '');
  const tenant = { organisationId: options.organisation, projectId: options.project ?? options.organisation };

  async function withToken(rights: Rights, use: (call: Call) => Promise<unknown>): Promise<Call> {
    const expiresAt = Date.now() + 2 * (timeoutMs ?? 0) + HOUR;
    const { record, token } = await issueToken(tokens, tokenKeys, {
      name: 'smoke test',
      ...rights,
      expiresAt,
      transient: true,
    });
    const call = caller(apiUrl, token);
    await use(call).finally(() => revokeToken(tokens, record));
    return call;
  }

  const revoked = await withToken({ tenant, scopes: SCOPES, keyPrefix: 'smoke-test/' }, async (call) => {
    const pulls = tenant.projectId === OWN_PROJECT;
    const run = async (): Promise<void> => {
      const runId = await launch(call);
      await followRun(call, runId, { ...options, timeoutMs, pulls });
      await checkEvent(stack, { runId, tenant }, timeoutMs);
    };
    if (options.upload !== undefined) await checkUpload(stack, call, options.upload, timeoutMs);
    await (pulls ? withPullDestinations(call, run) : run());
    await call(200, 'GET', '/markers?device=smoke-test');
    pass('the API searched markers');
  });
  await revoked(401, 'GET', RUNS);
  pass('the API refused a revoked token');
  await withToken(OPERATOR, (call) => call(200, 'GET', '/overview'));
  pass("an operator's token read the overview");
}

try {
  await withStack(options, smoke);
  present(options, { passed }, () => 'The smoke test passed.');
} catch (error) {
  note(`The smoke test failed: ${printable(messageOf(error))}`);
  process.exitCode = EXIT.failed;
}
