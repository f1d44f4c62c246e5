import { expect, test } from 'vitest';
import { PROVIDERS } from '../../lib/console/browser/destinations/fields.ts';
import { changeFrom } from '../../lib/console/browser/destinations/settings.ts';
import { providerName } from '../../lib/destinations/providers/schemas.ts';
import { bodySchema } from '../../lib/destinations/settings/definition.ts';

const keysOf = (schema) =>
  Object.entries(schema.shape).flatMap(([key, value]) =>
    value.unwrap?.().shape ? keysOf(value.unwrap()).map((inner) => `${key}.${inner}`) : key,
  );

test.each(providerName.options)('the form offers every key of a %s destination, and no other', (provider) => {
  const offered = PROVIDERS[provider].groups.flatMap(({ fields }) => fields.map(({ key }) => key));
  const elsewhere = ['provider', 'headers', 'signingSecret'];
  expect(offered.sort()).toEqual(
    keysOf(bodySchema(provider))
      .filter((key) => !elsewhere.includes(key))
      .sort(),
  );
});

const current = {
  provider: 'webhook',
  url: 'https://acme.example/in',
  whenDown: 'hold',
  rateLimit: 2,
  oauth2: { tokenUrl: 'https://id.example/token' },
  secrets: ['oauth2.clientId', 'oauth2.clientSecret', 'url query'],
};
const untouched = { url: current.url, whenDown: 'hold', rateLimit: '2', 'oauth2.tokenUrl': current.oauth2.tokenUrl };

test.each([
  ['nothing', {}, {}],
  ['an emptied limit', { rateLimit: '' }, { rateLimit: null }],
  ['a new secret, with its spaces', { 'oauth2.clientSecret': ' s ' }, { oauth2: { clientSecret: ' s ' } }],
  ['an emptied token endpoint', { 'oauth2.tokenUrl': '' }, { oauth2: null }],
])('an edit of %s patches only that', (_, typed, body) => {
  expect(changeFrom('webhook', { ...untouched, ...typed }, current)).toEqual({ method: 'PATCH', body });
});

test('half a header is refused, and not dropped', () => {
  expect(() => changeFrom('webhook', { 'header-name:0': 'X-Key', 'header-value:0': '' }, undefined)).toThrow(
    'needs both',
  );
});
