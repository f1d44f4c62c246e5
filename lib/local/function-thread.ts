import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parentPort, workerData } from 'node:worker_threads';
import type { FunctionSpec } from './deployment.ts';

// The Lambda runtime of one instance: a thread with that function's environment, which loads its bundle.

export interface Invoke {
  readonly requestId: string;
  readonly event: unknown;
  readonly deadline: number;
}

export type Outcome = { readonly requestId: string } & ({ readonly result: unknown } | { readonly error: string });

const { directory, handler, id, arn, memoryMb } = workerData as FunctionSpec;
const [file, name = 'handler'] = handler.split('.');
const bundle = await import(pathToFileURL(join(directory, `${file}.mjs`)).href);
parentPort?.postMessage('loaded');

parentPort?.on('message', async ({ requestId, event, deadline }: Invoke) => {
  const context = {
    awsRequestId: requestId,
    functionName: id,
    functionVersion: '$LATEST',
    invokedFunctionArn: arn,
    memoryLimitInMB: String(memoryMb),
    getRemainingTimeInMillis: () => deadline - Date.now(),
  };
  let outcome: Outcome;
  try {
    outcome = { requestId, result: await bundle[name](event, context) };
  } catch (error) {
    outcome = { requestId, error: String(error) };
  }
  parentPort?.postMessage(outcome);
});
