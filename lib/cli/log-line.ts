import { clip, printable } from '../contract/text.ts';
import { paint, type Style } from './output.ts';
import { terminal } from './terminal.ts';

const LEVEL_STYLES: Record<string, Style> = { WARN: 'yellow', ERROR: 'red' };
/** The same on every line, or derived from what is shown. */
const HIDDEN = new Set(['level', 'message', 'timestamp', 'service', 'sampling_rate', 'executionId']);

/** A function's log line, for a person. Metrics give nothing. */
export function formatLogLine(source: string, line: string): string | undefined {
  const prefix = paint('dim', `${new Date().toTimeString().slice(0, 8)} ${printable(source)}`, terminal().stderr);
  let entry: Record<string, unknown>;
  try {
    entry = Object(JSON.parse(line));
  } catch {
    entry = {};
  }
  if ('_aws' in entry) return undefined;
  if (typeof entry.message !== 'string') return `${prefix} ${printable(line)}`;
  const fields = Object.entries(entry)
    .filter(([name]) => !HIDDEN.has(name))
    .map(
      ([name, value]) => `${name}=${typeof value === 'string' && !/\s/.test(value) ? value : JSON.stringify(value)}`,
    );
  const message = paint(LEVEL_STYLES[String(entry.level)] ?? 'none', printable(entry.message), terminal().stderr);
  return `${prefix} ${message} ${paint('dim', printable(clip(fields.join(' '), 2000)), terminal().stderr)}`;
}
