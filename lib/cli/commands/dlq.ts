import { type Command, InvalidArgumentError } from 'commander';
import { allOrFirstError } from '../../contract/concurrency.ts';
import { CommandError, UsageError } from '../../contract/errors.ts';
import { clip, printable, quote } from '../../contract/text.ts';
import { suggest } from '../../input/findings.ts';
import {
  type DeadLetter,
  type DeadLetterQueue,
  openDeadLetterQueue,
  type Verdict,
} from '../../platform/dead-letters.ts';
import { queueUrls } from '../../platform/outputs.ts';
import { createSqsClient } from '../../platform/queues.ts';
import { withStack } from '../connect.ts';
import { type StackOptions, withExamples, withStackOptions } from '../options.ts';
import { present, table } from '../output.ts';

interface DlqOptions extends StackOptions {
  queue?: string;
}

interface MoveOptions extends DlqOptions {
  id?: string[];
  all?: boolean;
}

export function addDlq(program: Command): void {
  const dlq = program.command('dlq').description('look at dead letters, and send them back or delete them');
  const command = (name: string, description: string): Command =>
    withStackOptions(dlq.command(name))
      .description(description)
      .option(
        '--queue <name>',
        '"workflows", "runs", "pumps", "uploads", "events" or an operation (default: every queue)',
      );
  withExamples(
    command('list', 'list dead letters with their reasons; --json adds their bodies')
      .option('--limit <number>', 'the most to show of each queue', parseLimit, 20)
      .action(list),
    'stagewire dlq list --stack stagewire',
  );
  withExamples(
    command('redrive', 'send dead letters back to their queues')
      .option('--id <id...>', 'only these messages')
      .action((options: MoveOptions) => move(options, 'redrive')),
    'stagewire dlq redrive --queue workflows --stack stagewire',
  );
  withExamples(
    command('discard', 'delete dead letters for good')
      .option('--id <id...>', 'these messages')
      .option('--all', 'every message')
      .action((options: MoveOptions) => move(options, 'discard')),
    'stagewire dlq discard --id 0b8f6c1e-5d0a-4c7e-9a51-3f2d7e6b4a90',
  );
}

function parseLimit(text: string): number {
  if (!/^[1-9]\d{0,2}$/.test(text)) throw new InvalidArgumentError('Use a number from 1 to 999.');
  return Number(text);
}

/** Visits the dead-letter queues that the options name and that hold anything. */
function visitQueues<T>(
  options: DlqOptions,
  visit: (letters: DeadLetterQueue, count: number) => Promise<T>,
): Promise<(T & { queue: string; count: number })[]> {
  return withStack(options, async ({ outputs, aws }) => {
    const all = Object.entries(queueUrls(outputs));
    const chosen = all.filter(([name]) => name === (options.queue ?? name));
    if (chosen.length === 0) {
      const [wanted = '', names] = [options.queue, all.map(([name]) => name)];
      throw new UsageError('usage', `there is no queue ${quote(wanted)}; ${suggest(wanted, names)}`);
    }
    const sqs = createSqsClient(aws);
    const visits = chosen.map(async ([queue, url]) => {
      const letters = openDeadLetterQueue(sqs, url);
      const count = await letters.count();
      return count > 0 ? [{ queue, count, ...(await visit(letters, count)) }] : [];
    });
    return (await allOrFirstError(visits)).flat();
  });
}

async function list(options: DlqOptions & { limit: number }): Promise<void> {
  const queues = await visitQueues(options, async (letters, count) => {
    const messages: DeadLetter[] = [];
    await letters.sift(Math.min(count, options.limit), (letter) => {
      messages.push(letter);
      return 'keep';
    });
    return { messages };
  });
  present(options, { queues }, () => {
    if (queues.length === 0) return 'There are no dead letters.';
    const rows = queues.flatMap(({ queue, count, messages }) => [
      ...messages.map(({ id, sentAt, reason }) => [queue, id, sentAt, printable(clip(reason, 200))]),
      ...(count > messages.length ? [[queue, `and ${count - messages.length} more`]] : []),
    ]);
    return table(['QUEUE', 'ID', 'SENT', 'REASON'], rows);
  });
}

async function move(options: MoveOptions, verdict: Exclude<Verdict, 'keep'>): Promise<void> {
  if (verdict === 'discard' && !options.id === !options.all) {
    throw new UsageError('usage', 'say what to delete, with either --id or --all');
  }
  // The count bounds the work, so a message that comes straight back is not sent round for ever.
  const queues = await visitQueues(options, async (letters, count) => {
    const ids: string[] = [];
    await letters.sift(count, ({ id }) => {
      if (options.id && !options.id.includes(id)) return 'keep';
      ids.push(id);
      return verdict;
    });
    return { ids };
  });
  const done = verdict === 'redrive' ? 'sent back' : 'deleted';
  present(options, { queues }, () => {
    const lines = queues.map(({ queue, count, ids }) => `${queue}: ${ids.length} of ${count} ${done}`);
    return lines.join('\n') || 'There are no dead letters.';
  });
  const missing = options.id?.find((id) => !queues.some(({ ids }) => ids.includes(id)));
  if (missing !== undefined) {
    throw new CommandError(
      'not_found',
      `no dead letter has the id ${quote(missing)}; \`stagewire dlq list\` shows the ids`,
    );
  }
}
