import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import type { Config } from '../../config/config.ts';
import { InputError } from '../../contract/errors.ts';
import { secretNames } from '../../destinations/providers/index.ts';
import { ConfigError, refuse } from '../../input/findings.ts';
import { synthesize } from '../../local/synth.ts';
import { type ConfigOptions, configFrom, withConfigOptions, withExamples } from '../options.ts';
import { paint, plural, present } from '../output.ts';

export function addCheck(program: Command): void {
  const command = program
    .command('check')
    .description('validate the configuration, and build its handlers and templates')
    .action(check);
  withExamples(
    withConfigOptions(command),
    'stagewire check',
    'stagewire check --config values.yaml --config production.yaml --forwarder-config config.json',
  );
}

async function check(options: ConfigOptions): Promise<void> {
  try {
    const { config, warnings, files } = configFrom(options, 'either');
    await synthesizeAndDiscard(config, files[0] ?? '');
    const secrets = [
      ...new Set([...config.destinations.flatMap(secretNames), ...config.operations.flatMap(({ secrets }) => secrets)]),
    ];
    const counts = {
      workflow: config.workflows.length,
      operation: config.operations.length,
      binding: config.bindings.length,
    };
    const summary = Object.entries(counts).map(([noun, count]) => plural(count, noun));
    const workflows = config.workflows.map(({ id, key, name, enabled }) => ({ id, key, name, enabled }));
    present(options, { valid: true, errors: [], warnings, workflows, secrets }, () =>
      [
        `${paint('green', 'The configuration is valid:')} ${summary.join(', ')}.`,
        ...(secrets.length > 0 ? [`It reads these secrets: ${secrets.join(', ')}.`] : []),
      ].join('\n'),
    );
  } catch (error) {
    if (error instanceof ConfigError) {
      const { error: errors = [], warning: warnings = [] } = Object.groupBy(error.findings, ({ severity }) => severity);
      present(options, { valid: false, errors, warnings }, () => '');
    }
    throw error;
  }
}

/** Only the construct knows what a stack holds, so it is asked, and `check` refuses whatever `cdk synth` would. */
async function synthesizeAndDiscard(config: Config, file: string): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'stagewire-check-'));
  try {
    await synthesize(config, folder);
  } catch (error) {
    if (error instanceof InputError) refuse({ file }, error.message);
    throw error;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
