import { printParseErrorCode, visit } from 'jsonc-parser';
import { printable } from './text.ts';

type Code = ReturnType<typeof printParseErrorCode>;

const MISTAKES: Partial<Record<Code, string>> = {
  InvalidNumberFormat: 'a malformed number',
  UnexpectedEndOfNumber: 'a malformed number',
  PropertyNameExpected: 'expected a name in double quotes',
  ValueExpected: 'expected a value',
  ColonExpected: "expected ':'",
  CommaExpected: "expected ','",
  CloseBraceExpected: "expected '}'",
  CloseBracketExpected: "expected ']'",
  EndOfFileExpected: 'more follows the end of the value',
  UnexpectedEndOfString: 'a string is not closed on its line',
  InvalidUnicode: 'a string has a malformed \\u escape',
  InvalidEscapeCharacter: 'a string has an unknown escape',
  InvalidCharacter: 'a string has a raw control character',
};

const LIKELY_CAUSES: readonly [RegExp, string][] = [
  [/^(NaN|None|-?Infinity)\b/, 'it has NaN, Infinity or None, as Python writes them; send null instead'],
  [/^\/[/*]/, 'it has a comment; remove it'],
  [/^`/, 'it has a Markdown fence; remove it'],
];

/** Why `JSON.parse` refused a text. Its own message quotes the text around the mistake, which may be a credential. */
export function jsonMistake(text: string): string {
  if (!text.trim()) return 'it is empty';
  let mistake = 'it is malformed';
  try {
    visit(
      text,
      {
        onError(code, offset, _length, line, column) {
          mistake = describe(printParseErrorCode(code), text.slice(offset), `line ${line + 1}, column ${column + 1}`);
          throw new SyntaxError(mistake);
        },
      },
      { disallowComments: true },
    );
  } catch {
    // Only a throw stops this parser, which would otherwise go on past the first mistake.
  }
  return mistake;
}

function describe(code: Code, rest: string, place: string): string {
  const [first] = rest;
  if (first === undefined) return 'it ends before its value does; send it whole';
  const likely = LIKELY_CAUSES.find(([pattern]) => pattern.test(rest));
  if (likely) return likely[1];
  return code in MISTAKES ? `${MISTAKES[code]} at ${place}` : `Unexpected token '${printable(first.toWellFormed())}'`;
}
