/** A deployment that opens two operations, two paths and stages of a tenant's own. `enrich` and `x-billing` stay closed. */
export const OPEN_TO_TENANTS = {
  workflows: {
    definitions: {
      house: { name: 'House rules', triggers: [{ devices: [{ key: 'gate' }] }], stages: [{ operation: 'enrich' }] },
      other: {
        triggers: [{ type: 'manual' }],
        stages: [{ operation: 'thumbnail', timeout: '10m' }, { operation: 'x-billing' }],
      },
    },
  },
  services: {
    thumbnail: {
      description: 'Takes a picture from the clip',
      params: [{ name: 'width', label: 'Width', type: 'number', default: 320 }],
    },
    score: {},
  },
  tenantWorkflows: { operations: ['thumbnail', 'score'], paths: ['inputs.classify', 'results.thumbnail.url'] },
  forwarder: {
    bindings: [{ operation: 'x-*', selfService: true, fields: { seen: { path: 'inputs.classify.properties' } } }],
  },
};
