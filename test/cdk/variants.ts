import { App, Stack } from 'aws-cdk-lib';
import { Key } from 'aws-cdk-lib/aws-kms';
import { folderWith, ROOT } from '../support/files.ts';

export const stages = {
  workflows: { definitions: { all: { stages: [{ operation: 'ask' }, { operation: 'flag' }] } } },
};
export const handler = { services: { flag: { handler: `${ROOT}/examples/stages/flag.ts` } } };
export const binding = (rest) => ({
  forwarder: {
    integrations: { acme: { provider: 'webhook', destinations: { hook: { url: 'https://acme.example/' } } } },
    bindings: [{ operation: 'ask', integration: 'acme', destination: 'hook', ...rest }],
  },
});

/** The deployments whose templates are recorded at each release. Every release must be able to read them. */
export const RECORDED = {
  usual: { config: { ...stages, ...handler, ...binding({ includeSignedUrl: true }) } },
  options: {
    config: { ...stages, ...binding(), media: { bucket: 'recordings' } },
    options: (own) => ({ namePrefix: 'staging', apiType: 'rest', encryptionKey: new Key(own, 'Key') }),
  },
};

/** The two templates that the code in `root` makes of a deployment. */
export async function templatesOf({ config, options }, root = ROOT) {
  const { loadConfig, Stagewire } = await import(`${root}/lib/cdk/index.ts`);
  using folder = folderWith({ 'stagewire.yaml': config });
  const app = new App({ outdir: folder.file('out') });
  const loaded = loadConfig({ files: [folder.file('stagewire.yaml')], target: 'aws', env: {} });
  const { data, service } = new Stagewire(app, 'Stagewire', {
    config: loaded.config,
    ...options?.(new Stack(app, 'Own')),
  });
  const assembly = app.synth();
  const templateOf = ({ artifactId }) => assembly.getStackArtifact(artifactId).template;
  return { data: templateOf(data), service: templateOf(service) };
}
