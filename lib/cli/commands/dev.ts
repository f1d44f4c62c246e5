import { dirname, relative } from 'node:path';
import { type Command, Option } from 'commander';
import { DEFAULT_CONFIG_FILE, type LoadedConfig } from '../../config/load.ts';
import type { StagewireEvent } from '../../contract/events.ts';
import { printable } from '../../contract/text.ts';
import type { Deployment } from '../../local/deployment.ts';
import { watchEvents } from '../../local/events.ts';
import { stageQueueUrls } from '../../platform/outputs.ts';
import { noteFailure } from '../failure.ts';
import { formatLogLine } from '../log-line.ts';
import {
  type ConfigOptions,
  configFrom,
  LOCAL_CONFIG_FILE,
  parseCount,
  parsePort,
  withConfigOptions,
  withDataDir,
  withExamples,
} from '../options.ts';
import { note, paint, printableJson, table } from '../output.ts';
import { untilStopped } from '../signals.ts';
import { terminal } from '../terminal.ts';
import { nextChange, type Snapshot, snapshotOf, sourcesOf } from '../watch.ts';

interface DevOptions extends ConfigOptions {
  dataDir: string;
  port: number;
  likeAws?: boolean;
  accountConcurrency?: number;
}

export function addDev(program: Command): void {
  const command = program
    .command('dev')
    .description('run the whole stack on this machine until stopped, and reload it when a file changes')
    .option('-p, --port <number>', "the API's port; 0 picks one", parsePort, 4780)
    .option('--like-aws', "run with AWS's instances, scaling, index lag and waits, which is slower")
    .addOption(
      new Option('--account-concurrency <count>', 'the invocations that all functions share (default: 1000)')
        .argParser(parseCount)
        .implies({ likeAws: true }),
    )
    .action(dev);
  withExamples(
    withDataDir(withConfigOptions(command)),
    'stagewire dev',
    'stagewire dev --like-aws',
    'stagewire dev --config values.yaml --port 0 --json',
  );
}

async function dev(options: DevOptions): Promise<void> {
  let snapshot = snapshotOf(namedFiles(options));
  const load = async (): Promise<LoadedConfig> => {
    snapshot = snapshotOf(snapshot.keys());
    const loaded = configFrom(options, 'local');
    const handlers = loaded.config.operations.flatMap(({ handler }) => handler ?? []);
    const shipped = loaded.config.operations.flatMap(({ files }) => files.map(({ from }) => from));
    snapshot = new Map([...snapshotOf([...loaded.files, ...shipped, ...(await sourcesOf(handlers))]), ...snapshot]);
    return loaded;
  };

  const loaded = await load();
  const stopping = new AbortController();
  void untilStopped().then(() => stopping.abort());
  note('Synthesizing and starting the stack…');
  const { startLocalStack } = await import('../../local/stack.ts');
  const { dataDir, port, accountConcurrency } = options;
  const likeAws = options.likeAws ? { accountConcurrency } : undefined;
  const stack = await startLocalStack({ dataDir, port, likeAws, events: { log } });
  watchEvents(stack.cloud.endpoint, showEvent);
  try {
    const { deployment } = await stack.deploy(loaded);
    announce(options, deployment, stack.cloud.endpoint.url);
    for (let folders: Snapshot = new Map(); ; ) {
      const changed = await nextChange(new Map([...folders, ...snapshot]), stopping.signal);
      if (changed === undefined) return;
      note(`${printable(relative('', changed) || '.')} changed; reloading…`);
      // After a failure, the cure may be a file that is not known yet, which shows as a change of its folder.
      folders = snapshotOf(Array.from(snapshot.keys(), (file) => dirname(file)));
      try {
        await stack.deploy(await load());
        folders = new Map();
        note(paint('green', 'Reloaded.', terminal().stderr));
      } catch (error) {
        noteFailure(error);
        note('The last working configuration keeps running.');
      }
    }
  } finally {
    await stack.stop();
  }
}

function namedFiles({ config = [DEFAULT_CONFIG_FILE, LOCAL_CONFIG_FILE], forwarderConfig }: DevOptions): string[] {
  return forwarderConfig ? [...config, forwarderConfig] : config;
}

function log({ name }: { name: string }, line: string): void {
  const text = formatLogLine(name, line);
  if (text) note(text);
}

function showEvent(event: StagewireEvent): void {
  note(`${paint('cyan', `event ${event.type}`, terminal().stderr)} ${printableJson(JSON.stringify(event))}`);
}

function announce({ json }: DevOptions, { outputs }: Deployment, endpoint: string): void {
  const ready = {
    apiUrl: outputs.ApiUrl,
    endpoints: { sqs: endpoint, s3: endpoint, dynamodb: endpoint },
    workflowsQueueUrl: outputs.WorkflowsQueueUrl,
    stageQueueUrls: stageQueueUrls(outputs),
    mediaBucket: outputs.MediaBucket,
  };
  const rows = [
    ['API', ready.apiUrl],
    ['Console', `${ready.apiUrl}/console`],
    ['SQS, S3, DynamoDB', endpoint],
    ['Workflows queue', ready.workflowsQueueUrl],
    ['Media bucket', ready.mediaBucket],
  ];
  console.log(
    json ? JSON.stringify(ready) : `${paint('green', 'Stagewire is running.')} Ctrl-C stops it.\n${table([], rows)}`,
  );
}
