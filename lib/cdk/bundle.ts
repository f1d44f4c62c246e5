import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../package-files.ts';
import { type Build, cachedBuild } from './bundle-cache.ts';
import { compile, compileForColdStart } from './compile.ts';
import { type StageBundle, writeStageBundle } from './stage-bundle.ts';

export const BUNDLE_HANDLER = 'index.handler';

/** One of the platform's own functions. */
export interface PlatformBundle {
  /** A module that exports `handler`. */
  readonly entry: string;
  /** Further files to ship, by name. */
  readonly files?: Readonly<Record<string, string>>;
  /** Whether the SDK may look for credentials beyond the environment. @default false */
  readonly credentialChain?: boolean;
}

export type BundleOptions = PlatformBundle | StageBundle;

const S3_SDK = 's3-sdk.mjs';
const S3_APART = { '@aws-sdk/client-s3': `./${S3_SDK}`, '@aws-sdk/s3-request-presigner': `./${S3_SDK}` };

const ZOD = 'zod.mjs';
/** An alias is resolved from the current folder, which need not have Zod. */
const inZod = (file: string): string => join(createRequire(import.meta.url).resolve('zod/package.json'), '..', file);
/** In one build, all that the full API uses of Zod's core would join the small API in the chunk of a cold start. */
const ZOD_APART = { zod: `./${ZOD}`, 'zod/mini': inZod('mini/index.js'), 'zod/v4/core': inZod('v4/core/index.js') };

/** Bundles one function. A dynamic import becomes a chunk that is loaded only when needed. */
function build({ entry, credentialChain }: PlatformBundle): Build {
  const alias = {
    ...(!credentialChain && { '@aws-sdk/credential-provider-node': packageFile('lib/platform/lambda-credentials') }),
  };
  const main = compileForColdStart(entry, 'index.mjs', {
    splitting: true,
    alias: { ...alias, ...S3_APART, ...ZOD_APART },
    external: [`./${S3_SDK}`, `./${ZOD}`],
  });
  const s3 = compile(packageFile('lib/platform/s3-sdk'), S3_SDK, { alias });
  const zod = compile(packageFile('lib/platform/zod'), ZOD, {});
  return {
    inputs: [import.meta.filename, ...main.inputs, ...s3.inputs, ...zod.inputs],
    files: { ...main.files, ...s3.files, ...zod.files },
  };
}

export function writeBundle(folder: string, options: BundleOptions): void {
  if ('handler' in options) {
    writeStageBundle(folder, options);
    return;
  }
  const built = cachedBuild(`${options.entry} ${options.credentialChain}`, () => build(options));
  for (const [name, text] of Object.entries({ ...built, ...options.files })) writeFileSync(join(folder, name), text);
}

/** Lends `use` a bundle in a temporary folder. CDK copies an asset when it is bound, so it need not outlive the call. */
export function withBundle<T>(options: BundleOptions, use: (folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), 'stagewire-bundle-'));
  try {
    writeBundle(folder, options);
    return use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
