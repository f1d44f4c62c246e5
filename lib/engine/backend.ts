import type { DeliveryBackend } from '../delivery/backend.ts';
import type { OldDrains } from '../delivery/old-drains.ts';
import type { Cameras } from '../media/cameras.ts';
import type { Devices } from '../media/devices.ts';
import type { MediaStores } from '../media/markers.ts';
import type { Purges } from '../tenants/purges.ts';
import type { Quotas } from '../tenants/quotas.ts';
import type { Usage } from '../tenants/usage.ts';
import type { WorkflowDirectory } from '../tenants/workflows/directory.ts';
import type { WorkflowStore } from '../tenants/workflows/store.ts';
import type { DeployedStore } from './deployed.ts';

/** Enough to open a run, and to carry out what it owes. */
export interface EngineBackend extends DeliveryBackend, MediaStores {
  readonly purges: Purges;
  readonly usage: Usage;
  readonly quotas: Quotas;
  readonly oldDrains: OldDrains;
  readonly deployed: DeployedStore;
  readonly cameras: Cameras;
  readonly devices: Devices;
  readonly workflowStore: WorkflowStore;
  readonly tenantWorkflows: WorkflowDirectory;
}
