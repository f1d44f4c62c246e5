import { isObject, type JsonObject, member, parseJson } from '../contract/json.ts';

// Throttling uses up a message's receives without running its handler, so receives cannot count attempts. A handler
// that throws sends its dispatch again with the count in it, and with a time, since FIFO has no delay per message.

export interface Turn {
  /** From 1. */
  readonly attempt: number;
  readonly notBefore: number;
  /** The sizes of the artifacts that earlier attempts stored, by name. */
  readonly artifacts?: Readonly<Record<string, number>>;
}

export function turnOf(dispatch: object): Turn {
  const [attempt, notBefore, artifacts] = ['attempt', 'notBefore', 'artifacts'].map((key) =>
    member(member(dispatch, 'stagewire'), key),
  );
  return {
    attempt: typeof attempt === 'number' ? attempt : 1,
    notBefore: typeof notBefore === 'number' ? notBefore : 0,
    artifacts: artifacts as Turn['artifacts'],
  };
}

export function withTurn(body: string, turn: Turn): string {
  const dispatch = parseJson(body) as JsonObject;
  return JSON.stringify({
    ...dispatch,
    stagewire: { ...(isObject(dispatch.stagewire) && dispatch.stagewire), ...turn },
  });
}
