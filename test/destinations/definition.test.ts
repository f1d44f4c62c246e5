import { describe, expect, test } from 'vitest';
import { systemNetwork } from '../../lib/destinations/net/network.ts';
import { SCHEMAS } from '../../lib/destinations/providers/schemas.ts';
import { seal } from '../../lib/destinations/sealing.ts';
import { bodySchema, parseDefinition } from '../../lib/destinations/settings/definition.ts';
import { assertCredentialsStay, mergePatch } from '../../lib/destinations/settings/patch.ts';

import { openSender } from '../../lib/destinations/stored-senders.ts';
import { makeCertificates } from '../support/certificates.ts';
import { delivery } from './contract.ts';

const { ca, client, leaf } = await makeCertificates();
const hook = (rest = {}) => ({ provider: 'webhook', url: 'https://hooks.test/in', ...rest });
const broker = (rest = {}) => ({
  provider: 'rabbitmq',
  host: 'mq.test',
  username: 'u',
  password: 'p',
  queue: 'q',
  ...rest,
});
const oauth2 = { tokenUrl: 'https://id.test/token', clientId: 'id', clientSecret: 'secret' };
const parse = (given) => parseDefinition(given, { operation: 'analyse', allowLoopback: false });
const flattened = (pem) => pem.replaceAll('\n', ' ');

test.each(Object.keys(SCHEMAS))('the body of a %s has every key that the file has', (provider) => {
  const inFile = Object.keys(SCHEMAS[provider].keys.shape).filter((key) => key !== 'allowPrivateNetwork');
  const expected = new Set(['provider', ...inFile.map((key) => key.replace('FromEnv', ''))]);
  expect(new Set(Object.keys(bodySchema(provider).shape))).toEqual(expected);
});

test('what is shown holds no secret, and names each', () => {
  const secrets = { headers: { 'X-Key': 'k' }, ca, clientCert: client.cert, clientKey: client.key };
  const { shown, destination } = parse(hook({ url: 'https://hooks.test/in?key=k', oauth2, ...secrets }));
  expect(shown).toEqual({
    url: 'https://hooks.test/in',
    oauth2: { tokenUrl: oauth2.tokenUrl },
    secrets: ['oauth2.clientId', 'oauth2.clientSecret', 'headers.X-Key', 'ca', 'clientCert', 'clientKey', 'url query'],
  });
  expect(destination).toMatchObject({
    url: 'https://hooks.test/in?key=k',
    whenDown: 'hold',
    allowPrivateNetwork: false,
  });
});

test.each([
  [{}, /^provider is missing/],
  [hook({ urll: 1 }), /urll is not a known key; did you mean "url"/],
  [hook({ allowPrivateNetwork: false }), /allowPrivateNetwork is for the operator's file only/],
  [hook({ headersFromEnv: { a: 'OTHERS_KEY' } }), /headersFromEnv is for the operator's/],
  [hook({ oauth2: { ...oauth2, clientSecretFromEnv: 'X' } }), /oauth2.clientSecretFromEnv is for the operator's/],
  [broker({ usernameFromEnv: 'X' }), /usernameFromEnv is for the operator's/],
  [hook({ fields: {} }), /fields is not a known key/],
  [hook({ includeSignedUrl: true }), /includeSignedUrl is not a known key/],
  [hook({ url: 'http://127.0.0.1/' }), /url must use https/],
  [hook({ url: 'https://0x7f.1/' }), /url is not a public address/],
  [hook({ url: 'https://[::ffff:127.0.0.1]/' }), /url is not a public address/],
  [hook({ oauth2: { ...oauth2, tokenUrl: 'https://127.0.0.1/' } }), /oauth2.tokenUrl is not a public address/],
  [broker({ host: '127.0.0.1:5671' }), /host is not a public address/],
  [hook({ headers: { 'Webhook-Signature': 'x' } }), /is set by the forwarder/],
  [hook({ headers: { 'Stagewire-Anything': 'x' } }), /is set by the forwarder/],
  [hook({ headers: { 'X-Key': 'old', 'x-key': 'new' } }), /headers.x-key is the same header as "X-Key"/],
  [hook({ headers: { a: 'x\r\nb: y' } }), /headers.a must be printable ASCII/],
  [hook({ headers: Object.fromEntries(Array.from({ length: 21 }, (_, n) => [`h${n}`, 'x'])) }), /limit of 20/],
  [hook({ headers: { a: 'x'.repeat(9000) } }), /limit of 8,192 bytes/],
  [hook({ ca: 'x'.repeat(40_000) }), /limit of 32,768 bytes/],
  [hook({ signingSecret: 'short' }), /signingSecret must be whsec_/],
  [hook({ timeout: '1h' }), /timeout must be between/],
  [hook({ ca: flattened(ca) }), /^ca is not a PEM certificate; its line breaks are lost/],
  [hook({ ca: ca + flattened(leaf.cert) }), /^ca is not a PEM certificate/],
  [hook({ clientCert: client.cert, clientKey: flattened(client.key) }), /^clientKey is not a PEM private key/],
  [hook({ clientCert: client.cert, clientKey: leaf.key }), /^clientKey is not the key of the client certificate/],
  [hook({ clientCert: client.cert }), /needs both clientCert and clientKey/],
  [broker({ password: undefined }), /needs username and password/],
])('a mistake is named: case %#', (given, message) => {
  expect(() => parse(JSON.parse(JSON.stringify(given)))).toThrow(message);
});

test('a PEM whose line breaks are spelled out is taken', () => {
  const spelled = ca.replaceAll('\n', '\\n');
  expect(parse(hook({ ca: spelled })).given.ca).toBe(spelled);
});

describe('a patch', () => {
  const apply = (before, patch) => () => assertCredentialsStay(before, patch, parse(mergePatch(before, patch)));
  const headers = { 'X-Key': 'k' };

  test.each([
    [hook({ headers }), { url: 'https://hooks.test:8443/in' }, 'headers.X-Key'],
    [hook({ oauth2 }), { url: 'https://other.test/' }, 'oauth2.clientId, oauth2.clientSecret'],
    [
      hook({ oauth2, headers }),
      { oauth2: { tokenUrl: 'https://other.test/' } },
      'oauth2.clientId, oauth2.clientSecret',
    ],
    [hook({ clientCert: client.cert, clientKey: client.key }), { oauth2 }, 'clientCert, clientKey'],
    [broker(), { host: 'other.test' }, 'password'],
    [broker(), { tls: false }, 'password'],
  ])('must give again the credentials that would go elsewhere: case %#', (before, patch, names) => {
    expect(apply(before, patch)).toThrow(`give ${names} again`);
  });

  test.each([
    [hook({ headers }), { url: 'https://hooks.test/v2' }],
    [hook({ headers, ca }), { url: 'https://other.test/', headers: null }],
    [broker(), { queue: 'other' }],
  ])('keeps them otherwise: case %#', (before, patch) => expect(apply(before, patch)).not.toThrow());
});

test.each([
  ['URL', hook()],
  ['token URL', hook({ oauth2 })],
  ['broker', broker()],
])('a %s whose name resolves to a private address is not dialled, and the address is not told', async (_, given) => {
  const address = { tenant: { organisationId: 'acme', projectId: 'yard' }, operation: 'analyse' };
  const destinationKey = async () => 'key';
  const sealed = seal(new Map([['k1', 'key']]), address, { ...parse(given), retired: [] });
  const network = { ...systemNetwork(false), resolve: async () => ['127.0.0.1'] };
  const sender = await openSender({ listing: { ...address, name: 'analyse' }, sealed }, { destinationKey, network });
  expect(await sender.deliver(delivery())).toEqual({
    outcome: 'refused',
    error: expect.stringMatching(/\w+\.test is not a public address$/),
  });
});
