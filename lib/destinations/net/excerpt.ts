import { clip } from '../../contract/text.ts';

const EXCERPT_BYTES = 200;
/** A piece of a secret this long is hidden too, since an echo may be cut short or partly escaped. */
const PIECE_LENGTH = 8;
/** The parts of a presigned URL that make it work. A validation error often repeats the whole invocation. */
const PRESIGNED = /(X-Amz-(?:Signature|Credential|Security-Token)(?:=|%3D))[\w%+/=.~-]*/gi;

/** A percent escape, or any other UTF-16 unit. */
const UNIT = /%[\da-f]{2}|./gis;

/** The start of what a destination said, on one line and without any of `secrets`, for a log or a run's record. */
export function excerpt(said: string, secrets: readonly string[]): string {
  // Gson, PHP and .NET escape `=`, `/` and `+` in JSON, which would break a secret into pieces too short to notice.
  const text = said
    .replace(/\\{1,4}u(00[2-7][\da-f])/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)))
    .replace(/\\{1,4}\//g, '/');
  const folded = fold(text);
  const hidden = new Uint8Array(folded.length);
  for (const form of new Set(secrets.flatMap(formsOf).map(fold))) {
    const length = Math.min(PIECE_LENGTH, form.length);
    for (let start = 0; start + length <= form.length; start++) {
      const piece = form.slice(start, start + length);
      for (let at = folded.indexOf(piece); at >= 0; at = folded.indexOf(piece, at + 1)) hidden.fill(1, at, at + length);
    }
  }
  const shown = (text.match(UNIT) ?? [])
    .map((unit, at) => (hidden[at] ? (hidden[at - 1] ? '' : '[secret]') : unit))
    .join('')
    .replace(PRESIGNED, '$1[secret]')
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ');
  return clip(shown.trim(), EXCERPT_BYTES);
}

/** One character for each unit, the same whichever characters an encoder chose to escape, and for `+` as for a space. */
function fold(text: string): string {
  return text
    .replace(UNIT, (unit) => (unit.length > 1 ? String.fromCharCode(Number.parseInt(unit.slice(1), 16)) : unit))
    .replaceAll('+', ' ');
}

/** The ways in which a server may repeat a secret: whole or without its scheme, and plain or encoded. */
function formsOf(secret: string): string[] {
  const [, scheme = '', credential = ''] = /^(\w+) +(\S+)$/.exec(secret) ?? [];
  const login = /^basic$/i.test(scheme) ? Buffer.from(credential, 'base64').toString() : '';
  return [/^(basic|bearer)$/i.test(scheme) ? '' : secret, credential, login, login.slice(login.indexOf(':') + 1)]
    .filter(Boolean)
    .flatMap((plain) => [
      plain,
      JSON.stringify(plain).slice(1, -1),
      encodeURIComponent(plain.toWellFormed()),
      ...base64FormsOf(plain),
    ]);
}

/** Inside longer text, such as `user:secret`, the encoding depends on the number of bytes before it, modulo three. */
function base64FormsOf(plain: string): string[] {
  const inside = [0, 1, 2].map((offset) => {
    const bytes = Buffer.from(' '.repeat(offset) + plain);
    // The characters at both ends share their bits with the neighbours.
    return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
  return [Buffer.from(plain).toString('base64'), ...inside.filter((form) => form.length >= 4)].flatMap((form) => [
    form,
    form.replaceAll('+', '-').replaceAll('/', '_'),
  ]);
}
