import { DAY } from '../contract/duration.ts';
import { secretNames } from '../destinations/providers/index.ts';
import { ConfigError, createReport, type Finding, type Report } from '../input/findings.ts';
import { locate, toValue } from '../input/tree.ts';
import type { Target } from '../input/urls.ts';
import type { Config } from './config.ts';
import { compileEvents } from './events.ts';
import { checkForwarderReferences, compileForwarder } from './forwarder.ts';
import { addForwarder, type Environment } from './forwarder-source.ts';
import { mergeFiles } from './helm.ts';
import { parseReporting } from './issues.ts';
import { warnOfLooseEnds } from './loose-ends.ts';
import { readTree } from './read.ts';
import { type ConfigFile, configSchema } from './schema.ts';
import { compileServices } from './services.ts';
import { compileTenantWorkflows } from './tenant-workflows.ts';
import { compileUploads } from './uploads.ts';
import { compileWorkflows } from './workflows.ts';

export const DEFAULT_CONFIG_FILE = 'stagewire.yaml';

export interface ConfigSource {
  /** Merged in order, as Helm merges values. */
  readonly files: readonly string[];
  /** Hub's forwarder JSON. */
  readonly forwarderFile?: string;
  readonly target: Target;
  /** @default process.env */
  readonly env?: Environment;
}

export interface LoadedConfig {
  readonly config: Config;
  readonly warnings: readonly Finding[];
  /** Secrets that a values file spells out. The local stack uses them; they are no part of `config`. */
  readonly literalSecrets: Readonly<Record<string, string>>;
  /** Every file that was read. */
  readonly files: readonly string[];
}

/** Turns files and variables into one validated value, or throws a ConfigError with every mistake. */
export function loadConfig({ files, forwarderFile, target, env = process.env }: ConfigSource): LoadedConfig {
  const configFiles = files.length > 0 ? files : [DEFAULT_CONFIG_FILE];
  const root = mergeFiles(configFiles.map(readTree));
  const forwarderRead = addForwarder(root, forwarderFile, env);

  const findings: Finding[] = [];
  const report = createReport((path) => locate(root, path), findings);
  const file = parseReporting(configSchema, toValue(root), report);
  checkForwarderReferences(root, target, report);
  if (!file) throw new ConfigError(inFileOrder(findings));

  const workflows = compileWorkflows(file, report);
  const tenantWorkflows = compileTenantWorkflows(file, workflows, report);
  const forwarder = compileForwarder(file.forwarder, workflows, tenantWorkflows, report);
  const uploads = compileUploads(file.media ?? {}, report);
  const events = file.events && compileEvents(file.events, file.forwarder, report);
  const retention = { retentionMs: file.retention?.runs ?? 30 * DAY, blockRetentionMs: file.retention?.blocks };
  const shipped = { workflows, ...retention, ...forwarder, uploads, events, tenantWorkflows };
  const secrets = new Set(forwarder.destinations.flatMap(secretNames));
  const services = compileServices(file, shipped, {
    report,
    secretNames: secrets,
    locate: (path) => locate(root, path),
  });
  warnOfLooseEnds(file, shipped, secrets, report);
  const literalSecrets = findLiteralSecrets(file, secrets, target, report);
  if (findings.some(({ severity }) => severity === 'error')) throw new ConfigError(inFileOrder(findings));

  return {
    config: { ...shipped, ...services, mediaBucket: file.media?.bucket },
    warnings: inFileOrder(findings),
    literalSecrets,
    files: forwarderRead ? [...configFiles, forwarderRead] : configFiles,
  };
}

function findLiteralSecrets(
  file: ConfigFile,
  names: ReadonlySet<string>,
  target: Target,
  report: Report,
): Record<string, string> {
  const literals = Object.entries(file.services).flatMap(([service, { env }]) =>
    Object.entries(env).flatMap(([name, value]) => (names.has(name) ? [{ service, name, value }] : [])),
  );
  for (const { service, name } of target === 'local' ? [] : literals) {
    const command = `stagewire secrets set ${name} --stack <name>`;
    report.warn(
      ['services', service, 'env', name],
      `is a secret, so a deployment leaves it out; set it with \`${command}\``,
    );
  }
  return Object.fromEntries(literals.map(({ name, value }) => [name, value]));
}

function inFileOrder(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
}
