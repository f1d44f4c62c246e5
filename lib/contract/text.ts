import { InputError } from './errors.ts';

/** Decodes UTF-8 or UTF-16 (as PowerShell writes it), with or without a byte-order mark. */
export function decodeText(bytes: Uint8Array, subject: string): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new InputError('invalid_encoding', `${subject} is not valid ${encoding.toUpperCase()}; save it as UTF-8`);
  }
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return 'utf-8';
}

/** Shortens text to at most `bytes` of UTF-8, between characters. */
export function clip(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text.toWellFormed();
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(bytes - 3));
  return `${text.slice(0, read).toWellFormed()}…`;
}

/** Shortens text to at most `bytes` as a JSON string holds it, where a control character takes six. */
export function clipStored(text: string, bytes: number): string {
  let clipped = clip(text, bytes);
  for (let room = bytes; ; clipped = clip(text, room)) {
    const excess = Buffer.byteLength(JSON.stringify(clipped)) - 2 - bytes;
    if (excess <= 0) return clipped;
    room -= Math.ceil(excess / 6);
  }
}

/** Someone else's text, short and in quotes, for use inside a message. */
export function quote(text: string): string {
  return JSON.stringify(clip(text, 120));
}

/** Spells out the characters with which text could move a terminal's cursor or reorder its line. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
