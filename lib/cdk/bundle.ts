import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ConfigError } from '../input/findings.ts';
import { packageFile } from '../package-files.ts';
import { type Build, cachedBuild } from './bundle-cache.ts';
import { compile, compileForColdStart } from './compile.ts';

export const BUNDLE_HANDLER = 'index.handler';

export interface BundleOptions {
  /** A module that exports `handler`. */
  readonly entry: string;
  /** Further files to ship, by name. */
  readonly files?: Readonly<Record<string, string>>;
  /** A user's code keeps its names, for its stack traces, and is built afresh each time. */
  readonly userCode?: boolean;
  /** Whether the SDK may look for credentials beyond the environment. @default - only in a user's code */
  readonly credentialChain?: boolean;
}

const S3_SDK = 's3-sdk.mjs';
const S3_APART = { '@aws-sdk/client-s3': `./${S3_SDK}`, '@aws-sdk/s3-request-presigner': `./${S3_SDK}` };

/** Bundles one function. A dynamic import becomes a chunk that is loaded only when needed. */
function build({ entry, userCode = false, credentialChain = userCode }: BundleOptions): Build {
  const alias = {
    'stagewire/stage': packageFile('lib/sdk/stage'),
    ...(!credentialChain && { '@aws-sdk/credential-provider-node': packageFile('lib/platform/lambda-credentials') }),
  };
  const main = (userCode ? compile : compileForColdStart)(entry, 'index.mjs', {
    splitting: true,
    minifyIdentifiers: !userCode,
    alias: { ...alias, ...(!userCode && S3_APART) },
    external: [`./${S3_SDK}`],
  });
  if (!main.exports.includes('handler')) {
    const message = 'the file does not export a handler; add `export const handler = defineStage(…)`';
    throw new ConfigError([{ file: entry, severity: 'error', message }]);
  }
  const s3 = userCode ? undefined : compile(packageFile('lib/platform/s3-sdk'), S3_SDK, { alias });
  return {
    inputs: [import.meta.filename, ...main.inputs, ...(s3?.inputs ?? [])],
    files: { ...main.files, ...s3?.files },
  };
}

export function writeBundle(folder: string, options: BundleOptions): void {
  const built = options.userCode
    ? build(options).files
    : cachedBuild(`${options.entry} ${options.credentialChain}`, () => build(options));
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
