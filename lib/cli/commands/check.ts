import type { Command } from 'commander';
import { withBundle } from '../../cdk/bundle.ts';
import { secretNames } from '../../destinations/providers.ts';
import { ConfigError } from '../../input/findings.ts';
import { type ConfigOptions, configFrom, withConfigOptions, withExamples } from '../options.ts';
import { paint, present } from '../output.ts';

export function addCheck(program: Command): void {
  const command = program
    .command('check')
    .description('validate the configuration, and build its handlers')
    .action(check);
  withExamples(
    withConfigOptions(command),
    'stagewire check',
    'stagewire check --config values.yaml --config production.yaml --forwarder-config config.json',
  );
}

function check(options: ConfigOptions): void {
  try {
    const { config, warnings } = configFrom(options, 'either');
    for (const { handler, enabled } of config.operations) {
      if (handler && enabled) withBundle({ entry: handler, userCode: true }, () => undefined);
    }
    const secrets = [...new Set(config.destinations.flatMap(secretNames))];
    const counts = {
      workflow: config.workflows.length,
      operation: config.operations.length,
      binding: config.bindings.length,
    };
    const summary = Object.entries(counts).map(([noun, count]) => `${count} ${noun}${count === 1 ? '' : 's'}`);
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
