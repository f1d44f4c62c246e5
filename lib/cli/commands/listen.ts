import { createServer } from 'node:http';
import { type Command, Option } from 'commander';
import { readEnvelope } from '../../blocks/envelope.ts';
import { MINUTE } from '../../contract/duration.ts';
import { messageOf, UsageError } from '../../contract/errors.ts';
import type { Invocation } from '../../contract/invocation.ts';
import { isObject, member, parseJson } from '../../contract/json.ts';
import { LIMITS } from '../../contract/limits.ts';
import { printable } from '../../contract/text.ts';
import { close, listen } from '../../local/http.ts';
import { stringifyNative } from '../../sdk/native-json.ts';
import { createWorker, type Delivery, type Handling, nodeHandler, type Output, type Worker } from '../../sdk/worker.ts';
import { withStack } from '../connect.ts';
import { readInput } from '../input.ts';
import { parsePort, type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { note, paint, printableJson } from '../output.ts';
import { ownToken } from '../own-token.ts';
import { untilStopped } from '../signals.ts';

interface ListenOptions extends StackOptions {
  port: number;
  result?: string;
  blocks?: string;
  fail?: string;
  callbackOrigin?: string;
}

const SECRET_VARIABLE = 'STAGEWIRE_SIGNING_SECRET';

export function addListen(program: Command): void {
  const command = program
    .command('listen')
    .description('receive invocations as a webhook, print them, and answer them if told how')
    .option('-p, --port <number>', 'the port on loopback; 0 picks one', parsePort, 4781)
    .addOption(
      new Option('--result <json>', 'answer with this result: an object, or a file').conflicts(['blocks', 'fail']),
    )
    .addOption(new Option('--blocks <json>', 'answer with these blocks: a list, or a file').conflicts('fail'))
    .option('--fail <reason>', 'answer with a failure')
    .option(
      '--callback-origin <url>',
      "where callbacks go, if forwarder.callback.baseUrl is set (default: the stack's API)",
    )
    .addHelpText(
      'after',
      `\nSignatures are verified when ${SECRET_VARIABLE} is set. --json prints a line for each invocation.`,
    )
    .action(run);
  withExamples(
    withStackOptions(command),
    'stagewire listen',
    `stagewire listen --result '{"decision": "review"}'`,
    'stagewire listen --blocks blocks.json',
    'stagewire listen --fail "the model is not loaded"',
  );
}

async function run(options: ListenOptions): Promise<void> {
  const reply = await replyFrom(options);
  const signingSecret = process.env[SECRET_VARIABLE] || false;
  if (reply && options.stack && !signingSecret) {
    throw new UsageError('usage', `set ${SECRET_VARIABLE}, or anyone who reaches this port could answer for a stage`);
  }
  const receiver: Worker = {
    log,
    drain: async () => undefined,
    async handle(invocation, delivery) {
      show(invocation, options);
      if (reply && invocation.callback) return answer(invocation, delivery, reply, options);
      if (invocation.callback) log('left open', { detail: 'answer with --result, --blocks or --fail' });
      return { outcome: 'completed' };
    },
  };
  const stopped = untilStopped();
  const server = createServer(nodeHandler(receiver, { signingSecret, answerWithinMs: 0 }));
  note(`Listening on ${await listen(server, options.port)}. Ctrl-C stops it.`);
  await stopped;
  await close(server);
}

async function replyFrom({ result, blocks, fail }: ListenOptions): Promise<(() => Output) | undefined> {
  if (fail !== undefined) {
    return () => {
      throw new Error(fail);
    };
  }
  const given = result ?? blocks;
  if (given === undefined) return undefined;
  const text = /^\s*[[{]/.test(given) ? given : await readInput(given.replace(/^@/, ''), LIMITS.callbackBytes);
  const value = parseJson(text, result === undefined ? '--blocks' : '--result', LIMITS.nesting);
  if (result !== undefined) {
    if (!isObject(value)) throw new UsageError('usage', '--result must be a JSON object');
    return () => ({ result: value });
  }
  const payload = { blocks: member(value, 'blocks') ?? value };
  readEnvelope(payload);
  return () => payload as unknown as Output;
}

function show(invocation: Invocation, { json }: ListenOptions): void {
  const { stage, runId } = invocation;
  if (!json) console.log(`\n${paint('bold', printable(`${stage.operation} of run ${runId}`))}`);
  console.log(printableJson(stringifyNative(invocation, json ? undefined : 2)));
}

/** Finds the stack anew each time, as it may have started after this command did. */
async function answer(
  invocation: Invocation,
  delivery: Delivery | undefined,
  reply: () => Output,
  options: ListenOptions,
): Promise<Handling> {
  try {
    const { organisationId, projectId } = invocation.tenant;
    const access = await withStack(options, async (stack) => ({
      callbackOrigin: options.callbackOrigin ?? stack.outputs.ApiUrl,
      token: await ownToken(stack, { organisationId, projectId }, 'workflow-runs.update'),
    }));
    return await createWorker({ ...access, retryForMs: MINUTE / 4, log }, reply).handle(invocation, delivery);
  } catch (error) {
    const detail = messageOf(error);
    log('not answered', { detail });
    return { outcome: 'deferred', detail };
  }
}

const WORDING: Record<string, string> = { completed: 'answered', failed: 'answered with a failure' };

function log(message: string, { detail, warnings }: Readonly<Record<string, unknown>> = {}): void {
  const remark = detail ?? warnings;
  note(printable(`${WORDING[message] ?? message}${remark ? `: ${remark}` : ''}`));
}
