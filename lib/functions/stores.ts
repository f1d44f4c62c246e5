import type { DeliveryStores } from '../delivery/backend.ts';
import type { OldDrains } from '../delivery/old-drains.ts';
import { createOldDrains } from '../delivery/old-drains.ts';
import type { WaitingClaims } from '../delivery/waiting-claims.ts';
import { createWaitingClaims } from '../delivery/waiting-claims.ts';
import type { Headcount } from '../destinations/headcount.ts';
import { createHeadcount } from '../destinations/headcount.ts';
import { createDeployedStore, type DeployedStore } from '../engine/deployed.ts';
import { type Cameras, createCameras } from '../media/cameras.ts';
import { createDevices, type Devices } from '../media/devices.ts';
import { createErasures } from '../media/erasures.ts';
import { createMarkerIndex } from '../media/marker-index.ts';
import type { MediaStores } from '../media/markers.ts';
import { createRemoval } from '../media/removal.ts';
import { createReplays } from '../media/replays.ts';
import { createSharedMarkers } from '../media/shared-markers.ts';
import { createMedia } from '../media/store.ts';
import { createPurges, type Purges } from '../tenants/purges.ts';
import type { Quotas } from '../tenants/quotas.ts';
import { createQuotas } from '../tenants/quotas.ts';
import { createTokens, type Tokens } from '../tenants/token-store.ts';
import type { Usage } from '../tenants/usage.ts';
import { createUsage } from '../tenants/usage.ts';
import { createWorkflowStore, type WorkflowStore } from '../tenants/workflows/store.ts';
import type { CoreStores } from './delivery-stores.ts';

export interface Stores extends DeliveryStores, MediaStores {
  readonly deployed: DeployedStore;
  readonly oldDrains: OldDrains;
  readonly waitingClaims: WaitingClaims;
  readonly headcount: Headcount;
  readonly tokens: Tokens;
  readonly purges: Purges;
  readonly usage: Usage;
  readonly quotas: Quotas;
  readonly cameras: Cameras;
  readonly devices: Devices;
  readonly workflowStore: WorkflowStore;
}

export function withAllStores<Core extends CoreStores>(core: Core): Core & Stores {
  const { table, objects, documents, destinations, tenantList } = core;
  const markerIndex = createMarkerIndex(table);
  const markers = createSharedMarkers(table, documents, markerIndex);
  return {
    ...core,
    usage: createUsage(table, tenantList),
    quotas: createQuotas(table),
    oldDrains: createOldDrains(table),
    waitingClaims: createWaitingClaims(table),
    deployed: createDeployedStore(table),
    cameras: createCameras(table),
    devices: createDevices(table),
    workflowStore: createWorkflowStore(table),
    tokens: createTokens(table),
    headcount: createHeadcount(table, destinations),
    media: createMedia(table, documents, markers),
    removal: createRemoval(table, objects, documents.bucket, markers),
    erasures: createErasures(table),
    replays: createReplays(table),
    markerIndex,
    purges: createPurges(table),
  };
}
