import { bindingFor } from '../config/bindings.ts';
import { clipStored } from '../contract/text.ts';
import type { Runtime } from '../functions/runtime.ts';
import { updateRun } from '../runs/update.ts';
import type { Run } from '../workflow/run.ts';
import { type StageAddress, setLease } from '../workflow/transitions.ts';

/** Each stage's last heartbeat sits in the run's item. */
const MESSAGE_BYTES = 200;

/** Keeps a worker's heartbeat and renews its lease, if the stage is open. Returns the run as it then stands. */
export async function recordHeartbeat(
  runtime: Runtime,
  seen: Run,
  address: StageAddress,
  { progress, message }: { progress?: number; message?: string },
): Promise<Run> {
  const binding = bindingFor(runtime.config, seen, address.operation);
  const timeoutMs = binding && (await runtime.directory.find(binding, seen.tenant))?.heartbeatTimeoutMs;
  const said = { progress, message: message && clipStored(message, MESSAGE_BYTES) };
  const { run } = await updateRun(runtime, seen, (current, { now }) =>
    setLease(current, address, { until: timeoutMs && now + timeoutMs, heartbeat: { at: now, ...said } }),
  );
  return run;
}
