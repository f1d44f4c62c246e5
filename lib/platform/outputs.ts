/** The service stack's outputs, through which the command line finds a deployment. */
export const OUTPUTS = [
  'ApiUrl',
  'TableName',
  'DocumentsBucket',
  'MediaBucket',
  'WorkflowsQueueUrl',
  /** `<operation>=<queue name>` pairs, between commas. Long lists go on in `StageQueues2` and so on. */
  'StageQueues',
  'TokenKeysSecret',
  'SecretsSecret',
] as const;

export type Outputs = Readonly<Record<(typeof OUTPUTS)[number], string>> & Readonly<Record<string, string | undefined>>;

/** Seven pairs of the longest names stay under the 1,024 characters of an output's value. */
const PAIRS_PER_OUTPUT = 7;

export function stageQueueOutputs(operations: readonly { name: string; queue: string }[]): Record<string, string> {
  const outputs: Record<string, string> = { StageQueues: 'none' };
  for (let start = 0; start < operations.length; start += PAIRS_PER_OUTPUT) {
    const pairs = operations.slice(start, start + PAIRS_PER_OUTPUT).map(({ name, queue }) => `${name}=${queue}`);
    outputs[`StageQueues${start === 0 ? '' : start / PAIRS_PER_OUTPUT + 1}`] = pairs.join(',');
  }
  return outputs;
}

/** Each operation's queue URL. */
export function stageQueueUrls(outputs: Outputs): Record<string, string> {
  const folder = outputs.WorkflowsQueueUrl.replace(/[^/]+$/, '');
  const pairs = Object.entries(outputs).flatMap(([key, value]) =>
    key.startsWith('StageQueues') ? (value?.split(',') ?? []) : [],
  );
  return Object.fromEntries(
    pairs.map((pair) => pair.split('=')).flatMap(([operation, queue]) => (queue ? [[operation, folder + queue]] : [])),
  );
}

/** What commands and graphs call one of these queues. An operation of the same name keeps that name. */
export function queueLabel(queue: 'uploads' | 'events', operations: readonly string[]): string {
  return operations.includes(queue) ? `stagewire.${queue}` : queue;
}

/** The URL of every queue that has dead letters, by its label. */
export function queueUrls(outputs: Outputs): Record<string, string> {
  const folder = outputs.WorkflowsQueueUrl.replace(/[^/]+$/, '');
  const { WorkflowsQueueUrl, UploadsQueueArn, EventsQueue } = outputs;
  const stages = stageQueueUrls(outputs);
  const operations = Object.keys(stages);
  return {
    workflows: WorkflowsQueueUrl,
    ...stages,
    ...(UploadsQueueArn && { [queueLabel('uploads', operations)]: folder + UploadsQueueArn.split(':').at(-1) }),
    ...(EventsQueue && { [queueLabel('events', operations)]: folder + EventsQueue }),
  };
}
