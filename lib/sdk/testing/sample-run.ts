import { DAY } from '../../contract/duration.ts';
import type { RunHead } from '../../workflow/run.ts';

export const SAMPLE_RUN: RunHead = {
  runId: '0123456789abcdef01234567',
  tenant: { organisationId: 'acme', projectId: 'acme' },
  workflow: { id: '76543210fedcba9876543210', name: 'test' },
  origin: 'automatic',
  key: 'yard/1790258400_gate.mp4',
  recordingTimestamp: 1_790_258_400,
  traceId: '0af7651916cd43dd8448eb211c80319c',
  device: { deviceKey: 'gate', deviceName: 'Yard gate' },
  startedAt: 1_790_258_400_000,
  retentionMs: 30 * DAY,
};
