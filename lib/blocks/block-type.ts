import type * as z from 'zod/mini';
import type { Json, JsonObject } from '../contract/json.ts';
import type { RunHead } from '../workflow/run.ts';

/** Where a block belongs. It always comes from the run, whatever the block says. */
export type Recording = Pick<RunHead, 'tenant' | 'key' | 'device'> &
  Partial<Pick<RunHead, 'recordingTimestamp' | 'replay' | 'startedAt' | 'queuedMs'>>;

export interface BlockSite {
  /** The block's place in the envelope, for messages. */
  readonly path: string;
  warn(message: string): void;
  /** Says what makes it the same as another block of its type, which it would replace. */
  identify(identity: string): void;
}

/** One value to upsert. */
export interface Entry {
  /** Its identity within the recording; for a shared entry, within the tenant. */
  readonly id: string;
  readonly value: Json;
  /** The same entry can belong to several recordings. */
  readonly shared?: true;
}

export interface BlockType {
  /** The member of `results.<operation>` that mirrors blocks of this type. */
  readonly mirror: string;
  readonly schema: z.core.$ZodType;
  /** Checks `data`, and returns the function that gives its stored form once the run is known. */
  read(data: Json | undefined, site: BlockSite): (recording: Recording) => JsonObject;
  entries(stored: JsonObject, recording: Recording): Entry[];
}

/** The parts that keep a replay's entries apart from the live ones, and from other replays'. */
export function trialOf({ replay }: Recording): string[] {
  return replay ? ['replay', replay.label] : [];
}

/** Zod leaves `undefined` where a field was `null`; `JSON.stringify` drops those, so the value is JSON. */
export function asStored(value: object): JsonObject {
  return value as JsonObject;
}
