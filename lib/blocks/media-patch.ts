import * as z from 'zod/mini';
import { InputError } from '../contract/errors.ts';
import { listOf, validate } from '../contract/validation.ts';
import { asStored, type BlockType } from './block-type.ts';

const names = z.optional(listOf(z.string()));
const patchable = {
  description: z.optional(z.string()),
  star: z.optional(z.boolean()),
  tagNames: names,
  eventNames: names,
  markerNames: names,
};

const schema = z.strictObject({
  mediaKey: z.optional(z.string()),
  mediaId: z.optional(z.string().check(z.regex(/^([0-9a-fA-F]{24})?$/, 'must be 24 hex characters'))),
  ...patchable,
});

export const mediaPatch: BlockType = {
  mirror: 'mediaPatches',
  schema,

  read(data, { path }) {
    const { mediaKey, mediaId, ...patch } = validate(schema, data, 'invalid_block', path);
    if (!mediaKey && !mediaId) throw new InputError('invalid_block', `${path} needs mediaKey or mediaId`);
    if (Object.keys(patch).length === 0) {
      throw new InputError('invalid_block', `${path} sets nothing; add one of ${Object.keys(patchable).join(', ')}`);
    }
    return ({ key }) => {
      if (mediaKey && mediaKey !== key) {
        throw new InputError('invalid_block', `${path}.mediaKey is not this run's recording; send its media.key`);
      }
      return asStored({ mediaKey: key, ...patch });
    };
  },

  // A field has one value, so a replay could not write it without replacing the live one.
  entries: (stored, { replay }) =>
    Object.entries(replay ? {} : stored).flatMap(([name, value]) =>
      name in patchable ? [{ id: `field#${name}`, value }] : [],
    ),
};
