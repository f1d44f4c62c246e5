import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { CommandError } from '../contract/errors.ts';
import type { Outputs } from '../platform/outputs.ts';
import { HOST } from './identity.ts';

export const DEFAULT_DATA_DIR = '.stagewire';
const FORMAT = 1;

/** How commands find the stack that uses a data directory, or last did. */
export interface StackFile {
  readonly format: number;
  readonly pid: number;
  readonly endpoint: string;
  readonly outputs: Outputs;
}

export function pathsIn(dataDir: string): Record<'stack' | 'secrets' | 'emulators' | 'assembly', string> {
  return {
    stack: join(dataDir, 'stack.json'),
    secrets: join(dataDir, 'secrets.json'),
    emulators: join(dataDir, 'emulators'),
    assembly: join(dataDir, 'cdk.out'),
  };
}

export function readStackFile(dataDir: string): StackFile | undefined {
  const { stack } = pathsIn(dataDir);
  if (!existsSync(stack)) return undefined;
  const file: StackFile = JSON.parse(readFileSync(stack, 'utf8'));
  if (file.format > FORMAT)
    throw new CommandError(
      'newer_format',
      `${dataDir} was written by a newer Stagewire; upgrade, or use another --data-dir`,
    );
  return file;
}

export function writeStackFile(dataDir: string, endpoint: string, outputs: Outputs): void {
  const { stack } = pathsIn(dataDir);
  mkdirSync(dataDir, { recursive: true });
  writeFileSync(`${stack}.new`, JSON.stringify({ format: FORMAT, pid: process.pid, endpoint, outputs }, null, 2));
  renameSync(`${stack}.new`, stack);
}

/** Process ids and ports are both reused, so it takes both to tell that the stack is still up. */
export async function isRunning({ pid, endpoint }: StackFile): Promise<boolean> {
  try {
    process.kill(pid, 0);
  } catch {
    return false;
  }
  const socket = connect(Number(new URL(endpoint).port), HOST);
  return new Promise<boolean>((resolve) => {
    socket.once('connect', () => resolve(true)).once('error', () => resolve(false));
  }).finally(() => socket.destroy());
}
