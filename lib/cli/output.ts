import { styleText } from 'node:util';
import stringWidth from 'string-width';
import { printable } from '../contract/text.ts';
import { terminal } from './terminal.ts';

export type Style = Parameters<typeof styleText>[0];

export const EXIT = {
  ok: 0,
  /** The command was understood, and refused or failed. */
  failed: 1,
  usage: 2,
  /** A run that the command waited for failed, was cancelled, or is still running. */
  incomplete: 3,
} as const;

const PROGRESS_INTERVAL_MS = 5000;

/** Colours text for a terminal, unless `NO_COLOR` is set. `text` must be printable already. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = terminal().stdout): string {
  return styleText(style, text, { stream });
}

/** A remark for the user that is no part of the command's result. */
export function note(text: string): void {
  terminal().stderr.write(`${text}\n`);
}

/** Says how far long work has come: on one line of a terminal, else on a new line every few seconds. */
export function startProgress(): Disposable & { update(text: string): void } {
  const { stderr } = terminal();
  let shownAt = Date.now();
  return {
    update(text) {
      if (stderr.isTTY) stderr.write(`\r${printable(text).slice(0, (stderr.columns || 80) - 1)}\x1b[K`);
      else if (Date.now() - shownAt > PROGRESS_INTERVAL_MS) {
        shownAt = Date.now();
        note(printable(text));
      }
    },
    [Symbol.dispose]: () => void (stderr.isTTY && stderr.write('\r\x1b[K')),
  };
}

/** Unix seconds as an ISO 8601 time, where they are one. */
export function formatSeconds(seconds: number): string {
  return new Date(seconds * 1000).toJSON()?.replace('.000', '') ?? String(seconds);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A command's result: one JSON document with `--json`, else text for people. */
export function present(options: { json?: boolean }, document: object, text: () => string): void {
  const output = options.json ? printableJson(JSON.stringify(document, null, 2)) : text();
  if (output) terminal().stdout.write(`${output}\n`);
}

/** JSON leaves some control characters raw inside its strings. Escaped, they read the same. */
export function printableJson(json: string): string {
  return json.split('\n').map(printable).join('\n');
}

/** Aligns cells that are printable already, and may be painted. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = header.length > 0 ? [header.map((title) => paint('dim', title)), ...rows] : rows;
  const width = (cell = ''): number => stringWidth(cell);
  const widths = (lines[0] ?? []).map((_, column) =>
    lines.reduce((most, line) => Math.max(most, width(line[column])), 0),
  );
  return lines
    .map((line) =>
      line
        .map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - width(cell)))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

const STATE_STYLES: Record<string, Style> = {
  running: 'cyan',
  dispatched: 'cyan',
  completed: 'green',
  resolved: 'green',
  delivered: 'green',
  active: 'green',
  failed: 'red',
  timedOut: 'red',
  retrying: 'yellow',
};

export function paintState(state: string, text = state): string {
  return paint(STATE_STYLES[state] ?? 'dim', text);
}
