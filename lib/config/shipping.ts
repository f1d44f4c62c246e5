import { closeSync, openSync, readdirSync, readFileSync, readSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import type { Path, Report } from '../input/findings.ts';
import type { Architecture, ShippedFile } from './config.ts';

// The files that are deployed beside a handler.

/** By an ELF header's `e_machine`. */
const PROCESSORS: Record<number, string> = { 3: 'x86', 40: '32-bit ARM', 62: 'x86_64', 183: 'arm64' };
const MACH_O = ['cffaedfe', 'cefaedfe'];

/** What a file runs on: an architecture, `script`, or another system. Nothing for a file that is no program. */
export function platformOf(file: string): string | undefined {
  const start = Buffer.alloc(512);
  const descriptor = openSync(file, 'r');
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  const magic = start.toString('hex', 0, 4);
  if (magic === '7f454c46') return PROCESSORS[start.readUInt16LE(18)] ?? 'another processor';
  // A universal binary starts as a Java class does, but then counts a few architectures where that has its version.
  if (MACH_O.includes(magic) || (magic === 'cafebabe' && start.readUInt32BE(4) < 20)) return 'macOS';
  if (magic.startsWith('4d5a') && start.includes('PE\0\0')) return 'Windows';
  return magic.startsWith('2321') ? 'script' : undefined;
}

export function wrongPlatform(platform: string | undefined, architecture: Architecture): string | undefined {
  if (platform === undefined || platform === 'script' || platform === architecture) return undefined;
  const other = platform === 'arm64' || platform === 'x86_64' ? `, or set architecture: ${platform}` : '';
  return `is built for ${platform}, and the function is Linux on ${architecture}; ship that build${other}`;
}

/** A file, or every file in a folder. Links are followed. */
export function filesAt(from: string, to: string, skip?: string): ShippedFile[] {
  const stats = statSync(from, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.isFile() ? [{ from, to, bytes: stats.size }] : [];
  return readdirSync(from).flatMap((name) => (name === skip ? [] : filesAt(join(from, name), join(to, name), skip)));
}

interface Shipping {
  readonly handler: string;
  readonly architecture: Architecture;
  /** The folder of the configuration file that lists them. */
  readonly folder: string;
}

export function compileFiles(written: readonly string[], service: Shipping, path: Path, report: Report): ShippedFile[] {
  const places = new Map<string, ShippedFile>();
  for (const [index, name] of written.entries()) {
    const from = resolve(service.folder, name);
    if (!statSync(from, { throwIfNoEntry: false })) {
      report.error([...path, index], `names ${quote(name)}, which is not a file or a folder beside this one`);
    }
    for (const file of filesAt(from, placeOf(from, service))) {
      const isTaken = (places.get(file.to) ?? file).from !== file.from;
      const fault = isTaken
        ? 'is the name of another file too'
        : wrongPlatform(platformOf(file.from), service.architecture);
      if (fault) report.error([...path, index], `ships ${quote(file.to)}, which ${fault}`);
      places.set(file.to, file);
    }
  }
  const files = [...places.values()];
  const excess = oversize(files);
  if (excess) report.error(path, excess);
  return files;
}

/** It keeps its path from the handler, so that the same code finds it in a test. Failing that, from the configuration. */
function placeOf(file: string, { handler, folder }: Shipping): string {
  const paths = [dirname(handler), folder].map((root) => relative(root, file));
  return paths.find((path) => !/^\.\.($|[\\/])/.test(path) && !isAbsolute(path)) ?? basename(file);
}

export function oversize(files: readonly Pick<ShippedFile, 'to' | 'bytes'>[]): string | undefined {
  const total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  if (total <= LIMITS.bundleBytes) return undefined;
  const largest = files.reduce((a, b) => (b.bytes > a.bytes ? b : a));
  return `comes to ${formatBytes(total)}, over Lambda's limit of ${formatBytes(LIMITS.bundleBytes)}; the largest file is ${quote(largest.to)}`;
}

export function startsPrograms(handler: string): boolean {
  return /['"](node:)?child_process['"]/.test(readFileSync(handler, 'utf8'));
}
