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

/** Seven of the longest entries stay under the 1,024 characters of an output's value. */
const ENTRIES_PER_OUTPUT = 7;

function listOutputs(name: string, entries: readonly string[]): Record<string, string> {
  const outputs: Record<string, string> = {};
  for (let start = 0; start < entries.length; start += ENTRIES_PER_OUTPUT) {
    const number = start === 0 ? '' : start / ENTRIES_PER_OUTPUT + 1;
    outputs[name + number] = entries.slice(start, start + ENTRIES_PER_OUTPUT).join(',');
  }
  return outputs;
}

function listIn(outputs: Outputs, name: string): string[] {
  return Object.entries(outputs).flatMap(([key, value]) => (key.startsWith(name) ? (value?.split(',') ?? []) : []));
}

export function stageQueueOutputs(operations: readonly { name: string; queue: string }[]): Record<string, string> {
  const pairs = operations.map(({ name, queue }) => `${name}=${queue}`);
  return { StageQueues: 'none', ...listOutputs('StageQueues', pairs) };
}

/** The names that handlers may read, and the key under which the command line stores them. */
export function handlerSecretOutputs(
  services: readonly { secrets: readonly string[] }[],
  keyArn?: string,
): Record<string, string> {
  const names = [...new Set(services.flatMap(({ secrets }) => secrets))];
  return { ...listOutputs('HandlerSecrets', names), ...(keyArn && names.length > 0 && { EncryptionKeyArn: keyArn }) };
}

export function handlerSecretsIn(outputs: Outputs): string[] {
  return listIn(outputs, 'HandlerSecrets');
}

/** Each operation's queue URL. */
export function stageQueueUrls(outputs: Outputs): Record<string, string> {
  const folder = outputs.WorkflowsQueueUrl.replace(/[^/]+$/, '');
  const pairs = listIn(outputs, 'StageQueues');
  return Object.fromEntries(
    pairs.map((pair) => pair.split('=')).flatMap(([operation, queue]) => (queue ? [[operation, folder + queue]] : [])),
  );
}

/** What commands and graphs call one of these queues. An operation of the same name keeps that name. */
export function queueLabel(queue: 'uploads' | 'events' | 'runs' | 'pumps', operations: readonly string[]): string {
  return operations.includes(queue) ? `stagewire.${queue}` : queue;
}

/** The URL of every queue that has dead letters, by its label. */
export function queueUrls(outputs: Outputs): Record<string, string> {
  const folder = outputs.WorkflowsQueueUrl.replace(/[^/]+$/, '');
  const { WorkflowsQueueUrl, UploadsQueueArn, EventsQueue, RunsQueue, PumpsQueue } = outputs;
  const stages = stageQueueUrls(outputs);
  const operations = Object.keys(stages);
  return {
    workflows: WorkflowsQueueUrl,
    ...(RunsQueue && { [queueLabel('runs', operations)]: folder + RunsQueue }),
    ...(PumpsQueue && { [queueLabel('pumps', operations)]: folder + PumpsQueue }),
    ...stages,
    ...(UploadsQueueArn && { [queueLabel('uploads', operations)]: folder + UploadsQueueArn.split(':').at(-1) }),
    ...(EventsQueue && { [queueLabel('events', operations)]: folder + EventsQueue }),
  };
}
