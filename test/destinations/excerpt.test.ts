import { expect, test } from 'vitest';
import { excerpt } from '../../lib/destinations/net/excerpt.ts';

const SECRET = 'k3y/"with"+odd=signs';

test.each([
  ['whole', SECRET],
  ['cut short', SECRET.slice(0, 10)],
  ['escaped as JSON', JSON.stringify(SECRET).slice(1, -1)],
  ['percent-encoded', encodeURIComponent(SECRET)],
  ['as base64', btoa(SECRET)],
])('a secret is hidden when it is echoed %s', (_, echo) => {
  expect(excerpt(`got <${echo}>`, [SECRET])).toBe('got <[secret]>');
});

test('the password inside a Basic header is hidden, however short', () => {
  expect(excerpt('pw1 is wrong', [`Basic ${btoa('ann:pw1')}`])).toBe('[secret] is wrong');
});

test('a presigned URL no longer works', () => {
  const said = excerpt('"https://b.s3.test/k?X-Amz-Security-Token=Fw%2F1&X-Amz-Signature=0af3"', []);
  expect(said).toBe('"https://b.s3.test/k?X-Amz-Security-Token=[secret]&X-Amz-Signature=[secret]"');
});

test('control characters cannot break the line, and other text is kept', () => {
  expect(excerpt('a\r\n\u001b[31m\u202e₹ 😀\n', [''])).toBe('a [31m ₹ 😀');
});

test('escapes that only some JSON writers use do not uncover a secret', () => {
  expect(excerpt(String.raw`bad key ab\/cd\u002Bef\/gh12\/ij`, ['ab/cd+ef/gh12/ij'])).toBe('bad key [secret]');
  expect(excerpt(String.raw`?X-Amz-Signature\u003d0af3\u0026a`, [])).toBe('?X-Amz-Signature=[secret]&a');
});

const AWKWARD = 'p@ss w+rd/=~!(x)%41é';

test.each([
  ['plain', AWKWARD],
  ['as a form', String(new URLSearchParams({ a: AWKWARD })).slice(2)],
  ['with lower-case escapes', encodeURIComponent(AWKWARD).replace(/%../g, (unit) => unit.toLowerCase())],
  ['with its slash left alone', encodeURIComponent(AWKWARD).replace('%2F', '/')],
  ['with every byte escaped', Buffer.from(AWKWARD).toString('hex').replace(/../g, '%$&')],
])('a secret is hidden %s, and escapes around it are kept', (_, echo) => {
  expect(excerpt(`a%20b+c <${echo}>`, [AWKWARD])).toBe('a%20b+c <[secret]>');
});

test.each(['base64', 'base64url'])('a secret is hidden at any place inside %s text', (encoding) => {
  const secret = 'xk-???>>>~~~9f8e7d6c';
  for (const user of ['ab:', 'abc:', 'abcd:']) {
    const said = excerpt(Buffer.from(`${user}${secret}:x`).toString(encoding), [secret]);
    expect(said).toMatch(/^[\w+/-]{4,7}\[secret\][\w+/=-]{1,6}$/);
  }
});
