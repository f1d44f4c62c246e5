import { inspect } from 'node:util';
import { LIMITS } from '../contract/limits.ts';
import { clip } from '../contract/text.ts';

const MAX_CAUSES = 5;

/** All that a thrown value says, as a stage's reason. People throw strings, plain objects and errors with causes. */
export function reasonOf(thrown: unknown): string {
  return clip(describe(thrown, MAX_CAUSES), LIMITS.reasonBytes);
}

function describe(thrown: unknown, depth: number): string {
  if (typeof thrown === 'string') return thrown;
  if (!(thrown instanceof Error)) return inspect(thrown, { breakLength: Number.POSITIVE_INFINITY, compact: true });
  const own = String(thrown.message || thrown.name);
  if (depth === 0) return own;
  const causes = [...(thrown instanceof AggregateError ? thrown.errors.slice(0, MAX_CAUSES) : []), thrown.cause];
  const said = causes.flatMap((cause) => (cause === undefined ? [] : describe(cause, depth - 1)));
  const more = said.filter((text) => !own.includes(text));
  return more.length > 0 ? `${own}: ${more.join('; ')}` : own;
}
