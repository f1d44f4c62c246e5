import { App } from 'aws-cdk-lib';
import { loadConfig } from '../config/load.ts';
import { InputError, UsageError } from '../contract/errors.ts';
import { parseJson } from '../contract/json.ts';
import { ConfigError, formatFinding } from '../input/findings.ts';
import type { StagewireProps } from './props.ts';
import { Stagewire } from './stagewire.ts';

/**
 * The CDK app. `-c config=FILE[,FILE…]` and `-c forwarderConfig=FILE` name the configuration, and `namePrefix`,
 * `apiType`, `alarmTopicArn` and `restore` set those options. `options` may give any others.
 */
export function runApp(options: (app: App) => Omit<StagewireProps, 'config'> = () => ({})): void {
  const app = new App();
  const context = (key: string): string | undefined => app.node.tryGetContext(key);
  try {
    const { config, warnings } = loadConfig({
      files:
        context('config')
          ?.split(',')
          .map((file) => file.trim())
          .filter(Boolean) ?? [],
      forwarderFile: context('forwarderConfig'),
      target: 'aws',
    });
    for (const warning of warnings) console.error(formatFinding(warning));
    const topicArn = context('alarmTopicArn');
    new Stagewire(app, 'Stagewire', {
      config,
      namePrefix: context('namePrefix'),
      apiType: context('apiType') as StagewireProps['apiType'],
      alarmTopic: topicArn ? { topicArn } : undefined,
      restore: restoreFrom(app.node.tryGetContext('restore')),
      ...options(app),
    });
    app.synth();
  } catch (error) {
    if (!(error instanceof ConfigError || error instanceof UsageError || error instanceof InputError)) throw error;
    console.error(error.message);
    process.exit(1);
  }
}

/** `cdk.json` gives an object, and `-c` its JSON text. */
function restoreFrom(context: unknown): StagewireProps['restore'] {
  return (
    typeof context === 'string' ? parseJson(context, 'the context value restore') : context
  ) as StagewireProps['restore'];
}
