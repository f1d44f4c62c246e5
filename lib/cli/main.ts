import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { UsageError } from '../contract/errors.ts';
import { packageAsset } from '../package-files.ts';
import { addCheck } from './commands/check.ts';
import { addDev } from './commands/dev.ts';
import { addExplain } from './commands/explain.ts';
import { addInit } from './commands/init.ts';
import { addListen } from './commands/listen.ts';
import { addMarkers } from './commands/markers.ts';
import { OPERATOR_COMMANDS } from './commands/operator-commands.ts';
import { addRuns } from './commands/runs/runs.ts';
import { addUpload } from './commands/upload.ts';
import { noteFailure } from './failure.ts';
import { withExamples } from './options.ts';
import { EXIT } from './output.ts';

const COMMANDS = [
  addInit,
  addDev,
  addCheck,
  addExplain,
  addUpload,
  addRuns,
  addMarkers,
  addListen,
  ...OPERATOR_COMMANDS,
];

/** Runs one command line, and returns its exit code. */
export async function main(argv: readonly string[]): Promise<number> {
  // A reader such as `head` may leave before the output ends.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  const program = new Command('stagewire')
    .description("Run a video workflow's stages in your customers' systems.")
    .version(JSON.parse(readFileSync(packageAsset('package.json'), 'utf8')).version)
    .showHelpAfterError('Add --help for the options.')
    .exitOverride();
  for (const add of COMMANDS) add(program);
  withExamples(program, 'stagewire init', 'stagewire dev', 'stagewire runs start hand-off.json --wait');
  program.addHelpText(
    'after',
    '\nExit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 an awaited run did not complete.',
  );
  try {
    await program.parseAsync(argv, { from: 'user' });
    return Number(process.exitCode ?? EXIT.ok);
  } catch (error) {
    // Commander has printed its own message, or the help that was asked for.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    noteFailure(error);
    return error instanceof UsageError && error.code === 'usage' ? EXIT.usage : EXIT.failed;
  }
}
