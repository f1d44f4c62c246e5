import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { UsageError } from '../contract/errors.ts';
import { packageAsset } from '../package-files.ts';
import { addCheck } from './commands/check.ts';
import { addDeliveries } from './commands/deliveries.ts';
import { addDestinations } from './commands/destinations/destinations.ts';
import { addDev } from './commands/dev.ts';
import { addDevices } from './commands/devices.ts';
import { addDlq } from './commands/dlq.ts';
import { addExplain } from './commands/explain.ts';
import { addInit } from './commands/init.ts';
import { addListen } from './commands/listen.ts';
import { addMarkers } from './commands/markers.ts';
import { addMedia } from './commands/media.ts';
import { addMigrate } from './commands/migrate.ts';
import { addReplays } from './commands/replays.ts';
import { addRestore } from './commands/restore.ts';
import { addRuns } from './commands/runs/runs.ts';
import { addSecrets } from './commands/secrets.ts';
import { addSmoke } from './commands/smoke/smoke.ts';
import { addTenants } from './commands/tenants.ts';
import { addToken } from './commands/token.ts';
import { addUpload } from './commands/upload.ts';
import { addUsage } from './commands/usage.ts';
import { addWorkflows } from './commands/workflows.ts';
import { noteFailure } from './failure.ts';
import { withExamples } from './options.ts';
import { EXIT } from './output.ts';
import { type Terminal, terminal, withTerminal } from './terminal.ts';

const COMMANDS = [
  addInit,
  addDev,
  addCheck,
  addExplain,
  addUpload,
  addRuns,
  addMarkers,
  addDevices,
  addWorkflows,
  addListen,
  addSmoke,
  addToken,
  addDestinations,
  addDeliveries,
  addTenants,
  addUsage,
  addMedia,
  addReplays,
  addSecrets,
  addDlq,
  addMigrate,
  addRestore,
];

/** Runs one command line, and returns its exit code. */
export function main(argv: readonly string[], own: Terminal = process): Promise<number> {
  return withTerminal(own, () => run(argv));
}

async function run(argv: readonly string[]): Promise<number> {
  const { stdout, stderr } = terminal();
  // A reader such as `head` may leave before the output ends.
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  const program = new Command('stagewire')
    .description("Run a video workflow's stages in your customers' systems.")
    .version(JSON.parse(readFileSync(packageAsset('package.json'), 'utf8')).version)
    .showHelpAfterError('Add --help for the options.')
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: (text) => stderr.write(text) })
    .exitOverride();
  for (const add of COMMANDS) add(program);
  withExamples(program, 'stagewire init', 'stagewire dev', 'stagewire runs start hand-off.json --wait');
  program.addHelpText(
    'after',
    '\nExit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 an awaited run did not complete.',
  );
  try {
    await program.parseAsync(argv, { from: 'user' });
    return Number(terminal().exitCode ?? EXIT.ok);
  } catch (error) {
    // Commander has printed its own message, or the help that was asked for.
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    noteFailure(error);
    return error instanceof UsageError && error.code === 'usage' ? EXIT.usage : EXIT.failed;
  }
}
