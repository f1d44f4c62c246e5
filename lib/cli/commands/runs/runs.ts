import type { Command } from 'commander';
import { withExamples } from '../../options.ts';
import { addCancel } from './cancel.ts';
import { addList } from './list.ts';
import { addReplay } from './replay.ts';
import { addRetry } from './retry.ts';
import { addShow } from './show.ts';
import { addStart } from './start.ts';

export function addRuns(program: Command): void {
  const runs = program.command('runs').description('start, inspect, retry, cancel and replay runs');
  withExamples(runs, 'stagewire runs list --state running', 'stagewire runs show 5f0c2d9e8a7b6c5d4e3f2a1b');
  for (const add of [addStart, addList, addShow, addRetry, addCancel, addReplay]) add(runs);
}
