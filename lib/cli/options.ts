import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_CONFIG_FILE, type LoadedConfig, loadConfig } from '../config/load.ts';
import { parseDuration } from '../contract/duration.ts';
import { InputError, UsageError } from '../contract/errors.ts';
import { formatFinding } from '../input/findings.ts';
import type { Target } from '../input/urls.ts';
import { DEFAULT_DATA_DIR } from '../local/data-dir.ts';
import { note } from './output.ts';

export interface JsonOption {
  json?: boolean;
}

export interface ConfigOptions extends JsonOption {
  config?: string[];
  forwarderConfig?: string;
}

export interface StackOptions extends JsonOption {
  dataDir: string;
  stack?: string;
}

/** Laid over the default file on the local stack, for what differs there, such as a webhook on loopback. */
export const LOCAL_CONFIG_FILE = 'stagewire.local.yaml';

export function withJson(command: Command): Command {
  return command.option('--json', 'print one JSON document on standard output');
}

export function withConfigOptions(command: Command): Command {
  return withConfigFiles(withJson(command));
}

export function withConfigFiles(command: Command): Command {
  return command
    .option('-c, --config <file>', `a configuration file; repeat to merge (default: ${DEFAULT_CONFIG_FILE})`, collect)
    .option('--forwarder-config <file>', "Hub's forwarder JSON");
}

export function withDataDir(command: Command): Command {
  return command.option('--data-dir <folder>', "the local stack's data", DEFAULT_DATA_DIR);
}

export function withStackOptions(command: Command): Command {
  return withDataDir(withJson(command)).addOption(
    new Option('--stack <name>', 'a deployment: its name, or that of its service stack').conflicts('dataDir'),
  );
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Use a number from 0 to 65535.');
  return Number(text);
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Use a whole number from 1.');
  return Number(text);
}

export function parseTimeout(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined) throw new InvalidArgumentError('Use a duration such as 30s or 5m.');
  return milliseconds;
}

/** Parses what the API takes as query parameters, and words a mistake for the flag of that name. */
export function asFlags<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new UsageError('usage', `--${error.message.replace(/^\w+/, flagOf)}`);
  }
}

/** `ended-since` for `endedSince`. */
export function flagOf(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function configFiles({ config }: ConfigOptions, target: Target): string[] {
  if (config) return config;
  return target === 'local' && existsSync(LOCAL_CONFIG_FILE)
    ? [DEFAULT_CONFIG_FILE, LOCAL_CONFIG_FILE]
    : [DEFAULT_CONFIG_FILE];
}

/** Loads the configuration that the options name, and shows its warnings. */
export function configFrom(options: ConfigOptions, target: Target): LoadedConfig {
  const loaded = loadConfig({ files: configFiles(options, target), forwarderFile: options.forwarderConfig, target });
  for (const warning of loaded.warnings) note(formatFinding(warning));
  return loaded;
}
