import type { EngineBackend } from '../engine/backend.ts';
import type { LambdaTelemetry } from '../platform/telemetry.ts';
import { createWorkflowDirectory } from '../tenants/workflows/directory.ts';
import { runtimeFromEnvironment } from './runtime.ts';
import { type Stores, withAllStores } from './stores.ts';

/** For the engine, the API and the sweeper. */
export function engineRuntimeFromEnvironment(): Stores & EngineBackend & LambdaTelemetry {
  const runtime = withAllStores(runtimeFromEnvironment());
  return { ...runtime, tenantWorkflows: createWorkflowDirectory(runtime.config, runtime.workflowStore, runtime) };
}
