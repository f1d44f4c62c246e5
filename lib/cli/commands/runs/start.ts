import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { withoutCredentials } from '../../../contract/credentials.ts';
import { SECOND } from '../../../contract/duration.ts';
import { CommandError } from '../../../contract/errors.ts';
import { type HandOff, parseHandOff } from '../../../contract/hand-off.ts';
import { hash, type Tenant } from '../../../contract/identities.ts';
import { isObject, parseJson } from '../../../contract/json.ts';
import { LIMITS } from '../../../contract/limits.ts';
import { printable } from '../../../contract/text.ts';
import { callApi } from '../../../sdk/worker/api-client.ts';
import { isOpen, type Run } from '../../../workflow/run.ts';
import { type Target, withStack } from '../../connect.ts';
import { readInput } from '../../input.ts';
import { parseTimeout, type StackOptions, withExamples, withStackOptions } from '../../options.ts';
import { EXIT, note, present, startProgress } from '../../output.ts';
import { ownToken } from '../../own-token.ts';
import { terminal } from '../../terminal.ts';
import { formatReport, type RunReport, reportOn } from './report.ts';

interface StartOptions extends StackOptions {
  workflow?: string;
  wait?: boolean;
  timeout?: number;
  queue?: boolean;
}

interface Started {
  runId: string;
  workflowId: string;
}

export function addStart(runs: Command): void {
  withExamples(
    withStackOptions(runs.command('start'))
      .description('hand off a recording, and print the ids of the runs that it opens')
      .argument('<file>', 'a hand-off as JSON, or - for standard input')
      .option('--workflow <key>', 'launch this workflow by hand, by id or key')
      .option('--wait', 'wait until the runs end, and show them')
      .addOption(
        new Option('--timeout <duration>', 'wait, but no longer than this')
          .argParser(parseTimeout)
          .implies({ wait: true }),
      )
      .addOption(new Option('--queue', 'send it to the workflows queue, not the API').conflicts(['wait', 'timeout']))
      .action(start),
    'stagewire runs start hand-off.json --wait',
    'stagewire runs start hand-off.json --workflow gate-check --stack stagewire',
  );
}

async function start(file: string, options: StartOptions): Promise<void> {
  const text = launching(options.workflow, await readInput(file, LIMITS.handOffBytes));
  const handOff = parseHandOff(text);
  const body = withoutCredentials(text);
  await withStack(options, async (stack) => {
    const obstacle = apiObstacle(stack, options);
    if (obstacle && options.wait) throw new CommandError('no_api', `${obstacle}, so there is nothing to wait for`);
    if (obstacle || options.queue) {
      await stack.queues.send(stack.queues.workflows, { body, group: hash(handOff.key) });
      if (obstacle) note(`The hand-off takes the queue, as ${obstacle}.`);
      return present(options, { queued: true, runs: [] }, () => 'Queued. `stagewire runs list` will show its runs.');
    }

    const runs = await post(stack, handOff, body);
    if (runs.length === 0) note('No workflow is triggered; `stagewire explain` says why.');
    if (!options.wait) return present(options, { runs }, () => runs.map(({ runId }) => runId).join('\n'));
    const reports = await waitFor(stack, handOff.tenant, runs, options.timeout);
    const detailed = reports.map((report) => ({ workflowId: report.workflow.id, ...report }));
    present(options, { runs: detailed }, () => reports.map(formatReport).join('\n\n'));
    const fellShort = reports.some(({ state }) => state !== 'completed' && state !== 'noResult');
    if (fellShort || reports.length === 0) terminal().exitCode = EXIT.incomplete;
  });
}

function launching(workflowId: string | undefined, text: string): string {
  if (workflowId === undefined) return text;
  const handOff = parseJson(text, 'the hand-off', LIMITS.nesting);
  return isObject(handOff) ? JSON.stringify({ ...handOff, origin: 'manual', workflowId }) : text;
}

function apiObstacle({ live, outputs }: Target, { stack }: StartOptions): string | undefined {
  if (!live) return 'the stack is stopped';
  const url = URL.parse(outputs.ApiUrl ?? '');
  // An emulator's outputs can name a host at AWS, where its API is not.
  const emulated = stack !== undefined && process.env.AWS_ENDPOINT_URL && url?.hostname.endsWith('.amazonaws.com');
  return url?.protocol.startsWith('http') && !emulated ? undefined : 'the stack has no API to call';
}

async function post(stack: Target, { tenant }: HandOff, body: string): Promise<Started[]> {
  const token = await ownToken(stack, tenant, 'workflow-runs.create');
  const url = `${stack.outputs.ApiUrl.replace(/\/$/, '')}/workflows/runs`;
  const sentAt = Date.now();
  const reply = await callApi({ url, token, body, idempotencyKey: randomUUID() }, 15 * SECOND, ({ summary }) =>
    note(`Trying again: ${printable(summary)}`),
  );
  if (reply.status !== 202) throw new CommandError('refused', reply.summary);
  const runs = reply.body.runs as Started[];
  for (const { runId } of runs) {
    const endedAt = (await stack.runs.get({ tenant, runId }))?.endedAt;
    if (endedAt !== undefined && endedAt < sentAt) {
      note(`This recording was handed off before, so run ${runId} is that earlier run. Change "key" for a new one.`);
    }
  }
  return runs;
}

async function waitFor(
  stack: Target,
  tenant: Tenant,
  started: readonly Started[],
  timeoutMs = Number.POSITIVE_INFINITY,
): Promise<RunReport[]> {
  using progress = startProgress();
  const deadline = Date.now() + timeoutMs;
  for (let delay = 50; ; delay = Math.min(2 * delay, SECOND)) {
    const found = await Promise.all(started.map(({ runId }) => stack.runs.get({ tenant, runId })));
    const runs = found.filter((run): run is Run => run !== undefined);
    const running = runs.filter(({ state }) => state === 'running');
    if (running.length === 0 || Date.now() >= deadline) return Promise.all(runs.map((run) => reportOn(stack, run)));
    const open = running.map(({ runId, stages }) =>
      [`run ${runId}`, ...stages.filter(isOpen).map(({ operation }) => operation)].join(' '),
    );
    progress.update(`Waiting for ${open.join(', ')}…`);
    await sleep(delay);
  }
}
