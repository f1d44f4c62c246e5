import editDistance from 'damerau-levenshtein';
import { printable, quote } from '../contract/text.ts';
import { formatPath } from '../contract/validation.ts';

export type Path = readonly (string | number)[];

export interface Position {
  readonly file: string;
  readonly line?: number;
}

export interface Finding extends Position {
  readonly severity: 'error' | 'warning';
  readonly message: string;
}

/** Collects what is wrong, so that one run reports all of it. */
export interface Report {
  error(path: Path, message: string): void;
  warn(path: Path, message: string): void;
}

const MAX_SHOWN = 100;

export class ConfigError extends Error {
  override readonly name: string = 'ConfigError';
  readonly findings: readonly Finding[];

  constructor(findings: readonly Finding[]) {
    const lines = findings.slice(0, MAX_SHOWN).map(formatFinding);
    if (findings.length > MAX_SHOWN) lines.push(`and ${findings.length - MAX_SHOWN} more`);
    super(lines.join('\n'));
    this.findings = findings;
  }
}

export function refuse(position: Position, message: string): never {
  throw new ConfigError([{ ...position, severity: 'error', message }]);
}

export function formatFinding({ file, line, severity, message }: Finding): string {
  return printable(`${file}${line === undefined ? '' : `:${line}`}: ${severity}: ${message}`);
}

export function createReport(locate: (path: Path) => Position, findings: Finding[]): Report {
  const adding = (severity: Finding['severity']) => (path: Path, message: string) => {
    findings.push({ ...locate(path), severity, message: `${formatPath(path)} ${message}`.trim() });
  };
  return { error: adding('error'), warn: adding('warning') };
}

/** The cure for a name that is not among `known`. */
export function suggest(name: string, known: readonly string[]): string {
  const close = nearest(name, known);
  if (close !== undefined) return `did you mean ${quote(close)}?`;
  if (known.length === 0) return 'none is defined';
  return `use one of ${known.slice(0, 20).join(', ')}${known.length > 20 ? ', …' : ''}`;
}

/** The known name that `name` is most likely a misspelling of. A swap of neighbours counts as one slip. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.max(1, Math.floor(name.length / 3))) + 1;
  for (const candidate of known) {
    if (Math.abs(candidate.length - name.length) >= bestDistance || name.length > 100) continue;
    const distance = editDistance(name.toLowerCase(), candidate.toLowerCase()).steps;
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}
