import { CommandError } from '../contract/errors.ts';
import { isRunning, readStackFile } from '../local/data-dir.ts';
import { localAws } from '../local/identity.ts';
import { type Connection, connectTo } from '../operator/connection.ts';
import type { Outputs } from '../platform/outputs.ts';
import type { StackOptions } from './options.ts';

export interface Target extends Connection {
  /** False for a data directory whose stack is stopped: its stores answer, and its API and functions do not. */
  readonly live: boolean;
}

/** Lends `use` the stack that the options name. */
export async function withStack<T>({ dataDir, stack }: StackOptions, use: (target: Target) => Promise<T>): Promise<T> {
  if (stack !== undefined) return use({ ...connectTo(await outputsOf(stack), {}), live: true });

  const file = readStackFile(dataDir);
  if (!file) {
    throw new CommandError(
      'no_stack',
      `no stack has run on ${dataDir}; start one with \`stagewire dev\`, or pass --data-dir or --stack`,
    );
  }
  if (await isRunning(file)) return use({ ...connectTo(file.outputs, localAws(file.endpoint)), live: true });
  const { startCloud } = await import('../local/cloud.ts');
  const cloud = await startCloud(dataDir);
  try {
    return await use({ ...connectTo(file.outputs, localAws(cloud.endpoint.url)), live: false });
  } finally {
    await cloud.stop();
  }
}

async function outputsOf(name: string): Promise<Outputs> {
  const { CloudFormationClient, DescribeStacksCommand } = await import('@aws-sdk/client-cloudformation');
  const client = new CloudFormationClient({});
  for (const StackName of new Set([`${name.replace(/-(service|data)$/, '')}-service`, name])) {
    const { Stacks = [] } = await client.send(new DescribeStacksCommand({ StackName })).catch((error: Error) => {
      if (/does not exist/.test(error.message)) return { Stacks: [] };
      throw error;
    });
    const outputs = Object.fromEntries(
      (Stacks[0]?.Outputs ?? []).map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]),
    );
    if (outputs.WorkflowsQueueUrl) return outputs;
  }
  throw new CommandError(
    'no_stack',
    `this account and region have no deployment named ${name}; check AWS_PROFILE and AWS_REGION`,
  );
}
