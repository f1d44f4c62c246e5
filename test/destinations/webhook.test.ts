import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test } from 'vitest';
import { systemNetwork } from '../../lib/destinations/net/network.ts';
import { close, listen, readBody } from '../../lib/local/http.ts';
import { makeCertificates } from '../support/certificates.ts';
import { until } from '../support/until.ts';
import { delivery, destinationContract, senderFor, unavailable } from './contract.ts';

const certificates = await makeCertificates();
const webhook = (url, more = {}) => ({ provider: 'webhook', url, headers: {}, headersFromEnv: {}, ...more });
const accept = (response) => response.writeHead(202).end();

/** A server for one test, with TLS if it gets the options for it. */
async function serve(respond = accept, tls?) {
  const requests = [];
  const handle = async (request, response) => {
    const { url, headers, socket } = request;
    const received = { url, headers, socket, body: await readBody(request) };
    requests.push(received);
    respond(response, received, requests.length);
  };
  const server = tls ? https.createServer(tls, handle) : http.createServer(handle);
  const { port } = new URL(await listen(server, 0));
  onTestFinished(() => close(server));
  return { url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}/hook`, port: Number(port), requests };
}

async function deliverTo(respond, more?, secrets?) {
  const { url, requests } = await serve(respond);
  return { receipt: await senderFor(webhook(url, more), secrets).deliver(delivery()), requests };
}

destinationContract(async () => {
  const { port, requests } = await serve(accept, certificates.server);
  const at = (other, host = '127.0.0.1') => webhook(`https://${host}:${other}/hook`, { caFromEnv: 'CA' });
  const received = () =>
    requests.map(({ headers, body }) => ({
      executionId: headers['idempotency-key'],
      traceparent: headers.traceparent,
      body,
    }));
  return { destination: at(port), at, port, secrets: { CA: certificates.ca }, received };
});

describe('answers', () => {
  test.each([
    ['delivered', [200, 201, 204, 299]],
    ['refused', [301, 304, 307, 400, 405, 410, 413, 415, 422]],
    ['unavailable', [401, 403, 404, 408, 409, 429, 500, 502, 503]],
  ])('%s: %j', async (outcome, statuses) => {
    const { url } = await serve((response, _, count) => response.writeHead(statuses[count - 1]).end());
    const sender = senderFor(webhook(url));
    for (const status of statuses) expect(await sender.deliver(delivery())).toMatchObject({ outcome, status });
  });

  test('a redirect to a login page that would answer 200 is not followed', async () => {
    const { receipt, requests } = await deliverTo((response, { url }) =>
      url === '/hook' ? response.writeHead(302, { location: '/login?session=abc' }).end() : response.end('Sign in'),
    );
    expect(receipt).toMatchObject({ outcome: 'refused', error: expect.stringContaining('a redirect to /login;') });
    expect(requests).toHaveLength(1);
  });

  test('an answer that never comes runs into the deadline, and the connection is closed', async () => {
    const { receipt, requests } = await deliverTo(() => undefined, { timeoutMs: 1000 });
    expect(receipt).toEqual(unavailable(/^timed out after 1s waiting for an answer$/));
    await until(() => requests[0].socket.destroyed);
  });

  const drip = (socket, text) => {
    const timer = setInterval(() => socket.write(text), 20);
    socket.on('close', () => clearInterval(timer));
  };

  test('headers that drip do not extend the deadline', async () => {
    const dripHeaders = ({ socket }) => socket.write('HTTP/1.1 200 OK\r\nX-Slow: ', () => drip(socket, 'z'));
    expect((await deliverTo(dripHeaders, { timeoutMs: 500 })).receipt).toEqual(unavailable(/timed out/));
  });

  test.each([
    [200, 'delivered'],
    [503, 'unavailable'],
  ])('a %i whose body drips for ever counts by its status', async (status, outcome) => {
    const { receipt, requests } = await deliverTo((response) => drip(response.writeHead(status), '.'));
    expect(receipt).toMatchObject({ outcome, status });
    await until(() => requests[0].socket.destroyed);
  });

  test('of a 50 MB error body, only the start is read', async () => {
    let megabytes = 0;
    function* body() {
      for (; megabytes < 50; megabytes++) yield Buffer.alloc(1_000_000, 'stack trace\n');
    }
    const { receipt, requests } = await deliverTo((response) =>
      Readable.from(body(), { objectMode: false }).pipe(response.writeHead(500)),
    );
    expect(receipt).toMatchObject(unavailable(/^the endpoint answered 500: stack trace stack trace .{100,200}…$/));
    await until(() => requests[0].socket.destroyed);
    expect(megabytes).toBeLessThan(50);
  });

  test('what is not HTTP, or is a switch of protocols, is not delivered', async () => {
    const raw = async (text) => (await deliverTo(({ socket }) => socket.write(text))).receipt;
    expect(await raw('220 mail ready\r\n')).toEqual(unavailable(/not HTTP/));
    expect((await raw('HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n')).outcome).toBe('unavailable');
  });

  test('Retry-After may be seconds or a date, and nonsense is ignored', async () => {
    const wait = async (value) =>
      (await deliverTo((response) => response.writeHead(429, { 'retry-after': value }).end())).receipt.retryAfterMs;
    expect(await wait('120')).toBe(120_000);
    expect((await wait(new Date(Date.now() + 1_800_000).toUTCString())) / 60_000).toBeCloseTo(30, 0);
    for (const value of ['-3', '1.5', 'soon', '', new Date(0).toUTCString()]) expect(await wait(value)).toBeUndefined();
  });
});

describe('connections', () => {
  test('a kept-alive socket that the server closed costs no attempt', async () => {
    const { url, requests } = await serve((response, { socket }, count) =>
      count === 2 ? socket.destroy() : accept(response),
    );
    const sender = senderFor(webhook(url));
    await sender.deliver(delivery());
    expect(await sender.deliver(delivery())).toMatchObject({ outcome: 'delivered' });
    expect(requests.map(({ socket }) => socket === requests[0].socket)).toEqual([true, true, false]);
  });

  test('a new socket that the server closes is a failed attempt', async () => {
    const { receipt, requests } = await deliverTo(({ socket }) => socket.destroy());
    expect([receipt, requests.length]).toEqual([unavailable(/closed the connection before it answered/), 1]);
  });

  test.runIf(process.platform === 'linux')('a connect slower than 250 ms is waited for', async () => {
    // While a server accepts nothing and its backlog is full, Linux drops a SYN, and repeats it after a second.
    const script = `require('http').createServer((_, response) => response.end())
      .listen({ port: 0, host: '127.0.0.1', backlog: 1 }, function () {
        fs.writeSync(1, String(this.address().port));
        fs.readSync(0, Buffer.alloc(1));
      })`;
    const server = spawn(process.execPath, ['-e', script]);
    onTestFinished(() => void server.kill());
    const port = Number((await once(server.stdout, 'data'))[0]);
    const backlog = [1, 2].map(() => connect(port, '127.0.0.1').on('error', () => undefined));
    await Promise.all(backlog.map((socket) => once(socket, 'connect')));

    let connectMs = 0;
    const dial = (route) => {
      const started = performance.now();
      const socket = systemNetwork(true).dial(route);
      socket.once('connectionAttempt', () => setImmediate(() => server.stdin.write('\n')));
      return socket.once('connect', () => (connectMs = performance.now() - started));
    };
    // Nothing listens on the second address, so giving the first up early would fail the attempt.
    const resolve = async () => ['127.0.0.1', '127.0.0.2'];
    const sender = senderFor(webhook(`http://hooks.test:${port}/`), {}, { resolve, dial });
    expect(await sender.deliver(delivery())).toMatchObject({ outcome: 'delivered' });
    expect(connectMs).toBeGreaterThan(250);
  });

  test('the next address is tried when one refuses', async () => {
    const { port } = await serve();
    const sender = senderFor(webhook(`http://hooks.test:${port}/`), {}, { resolve: async () => ['::1', '127.0.0.1'] });
    expect(await sender.deliver(delivery())).toMatchObject({ outcome: 'delivered' });
  });

  test('a missing intermediate certificate is named as the cause', async () => {
    const { url } = await serve(accept, certificates.leaf);
    const receipt = await senderFor(webhook(url, { caFromEnv: 'CA' }), { CA: certificates.ca }).deliver(delivery());
    expect(receipt).toEqual(unavailable(/^the certificate chain is incomplete/));
  });

  test('mutual TLS presents the client certificate, and says when one is wanted or unusable', async () => {
    const { url, requests } = await serve(accept, { ...certificates.server, ca: certificates.ca, requestCert: true });
    const secrets = { CA: certificates.ca, CERT: certificates.client.cert, KEY: certificates.client.key };
    const mutual = webhook(url, { caFromEnv: 'CA', clientCertFromEnv: 'CERT', clientKeyFromEnv: 'KEY' });
    expect(await senderFor(mutual, secrets).deliver(delivery())).toMatchObject({ outcome: 'delivered' });
    expect(requests[0].socket.getPeerCertificate().subject.CN).toBe('forwarder');
    const anonymous = senderFor(webhook(url, { caFromEnv: 'CA' }), secrets);
    expect(await anonymous.deliver(delivery())).toEqual(unavailable(/wants a client certificate/));
    const mismatched = senderFor(mutual, { ...secrets, KEY: certificates.leaf.key });
    expect(await mismatched.deliver(delivery())).toEqual(unavailable(/a PEM certificate and its unencrypted key/));
  });
});

describe('the address guard', () => {
  /** Whatever the route says, the dialler only ever connects to the test's own server. */
  async function guarded(host, addresses, more = {}) {
    const { port } = await serve();
    const dialled = [];
    const dial = (route) => dialled.push(...route.addresses) && connect(port, '127.0.0.1');
    const network = { allowLoopback: false, resolve: async () => addresses, dial, ...more };
    const { outcome } = await senderFor(webhook(`http://${host}/`), {}, network).deliver(delivery());
    return { outcome, dialled };
  }

  test.each([
    ...['127.0.0.1', '0.0.0.0', '10.1.2.3', '172.16.0.1', '192.168.0.1', '169.254.0.1', '100.64.0.1', '224.0.0.1'],
    ...['::1', '::', 'fd00::1', 'fe80::1', '::ffff:127.0.0.1', '::ffff:a01:203', '::ffff:169.254.0.1', '::a01:203'],
    ...['64:ff9b::a01:203', '2002:a01:203::1'],
  ])('%s is refused, by name and as a literal', async (address) => {
    const refused = { outcome: 'refused', dialled: [] };
    expect(await guarded('hooks.test', [address])).toEqual(refused);
    expect(await guarded(address.includes(':') ? `[${address}]` : address, [])).toEqual(refused);
  });

  test('other spellings of an address are refused too', async () => {
    for (const host of ['2130706433', '0x7f.1', '127.1']) expect((await guarded(host, [])).outcome).toBe('refused');
  });

  test('only the public addresses of a name reach the dialler', async () => {
    const seen = await guarded('hooks.test', ['10.0.0.1', '11.22.33.44', '::1', '2a00::1']);
    expect(seen).toEqual({ outcome: 'delivered', dialled: ['11.22.33.44', '2a00::1'] });
  });

  test('the local stack allows loopback, and no other private address', async () => {
    expect((await guarded('hooks.test', ['127.0.0.1'], { allowLoopback: true })).outcome).toBe('delivered');
    expect((await guarded('hooks.test', ['10.0.0.1'], { allowLoopback: true })).outcome).toBe('refused');
  });

  test('a name that does not resolve is named as the cause', async () => {
    const resolve = () => Promise.reject(Object.assign(new Error('getaddrinfo'), { code: 'ENOTFOUND' }));
    const receipt = await senderFor(webhook('https://hooks.test/'), {}, { resolve }).deliver(delivery());
    expect(receipt).toEqual(unavailable(/does not resolve/));
  });
});

describe('credentials', () => {
  const signingSecret = () => `whsec_${randomBytes(24).toString('base64')}`;

  test('a signature over ₹ verifies with either secret of a rotation, and with no other', async () => {
    const keys = [signingSecret(), signingSecret()];
    const { requests } = await deliverTo(accept, { signingSecretFromEnv: 'KEYS' }, { KEYS: keys.join(' ') });
    const [{ body, headers }] = requests;
    for (const key of keys) expect(new Webhook(key).verify(body, headers)).toEqual({ price: '₹5' });
    expect(() => new Webhook(signingSecret()).verify(body, headers)).toThrow();
    expect(headers['webhook-id']).toBe(headers['idempotency-key']);
  });

  test('a secret that cannot be used is named, not shown, and nothing is sent', async () => {
    const secrets = { BAD: 'hunter2\r\nX-Admin: 1' };
    for (const more of [{ signingSecretFromEnv: 'BAD' }, { headersFromEnv: { 'X-Key': 'BAD' } }]) {
      const { receipt, requests } = await deliverTo(accept, more, secrets);
      expect([receipt, requests]).toEqual([unavailable(/^the secret BAD (?!.*hunter2)/), []]);
    }
  });

  test('headers come from the configuration and from secrets', async () => {
    const more = { headers: { 'User-Agent': 'yard' }, headersFromEnv: { Authorization: 'TOKEN' } };
    const { requests } = await deliverTo(accept, more, { TOKEN: 'Bearer abc\n' });
    expect(requests[0].headers).toMatchObject({ 'user-agent': 'yard', authorization: 'Bearer abc' });
  });

  test("a key in the URL's path is hidden when the answer repeats it", async () => {
    const { url } = await serve((response) => response.writeHead(404).end('Cannot POST /hooks/0123456789abcdefgh'));
    const receipt = await senderFor(webhook(new URL('/hooks/0123456789abcdefgh', url).href)).deliver(delivery());
    expect(receipt.error).toBe('the endpoint answered 404: Cannot POST /hooks/[secret]');
  });

  test('a secret that the answer echoes is hidden', async () => {
    const echo = (response, { headers }) =>
      response.writeHead(403).end(`bad key ${headers.authorization.slice(7, 20)}`);
    const secrets = { TOKEN: 'Bearer only-for-this-test-0123456789' };
    const { receipt } = await deliverTo(echo, { headersFromEnv: { Authorization: 'TOKEN' } }, secrets);
    expect(receipt.error).toBe('the endpoint answered 403: bad key [secret]');
  });

  test("a short key in the URL's query is hidden when it is echoed alone", async () => {
    const { url } = await serve((response) => response.writeHead(403).end('invalid key s3cr3t for v2'));
    const receipt = await senderFor(webhook(`${url}?v=2&key=s3cr3t`)).deliver(delivery());
    expect(receipt.error).toBe('the endpoint answered 403: invalid key [secret] for v2');
  });
});

describe('the status decides', () => {
  test.each([
    ['20 KB of cookies', `Set-Cookie: a=${'b'.repeat(20_000)}\r\nContent-Length: 0\r\n\r\n`],
    ['a megabyte of cookies', `Set-Cookie: a=${'b'.repeat(1_000_000)}\r\n\r\n`],
    ['a header that is not valid', 'Bad Header: \x01\r\n\r\n'],
    ['two lengths', 'Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n'],
    ['half a header', 'Content-Le'],
  ])('when %s follows it', async (_, rest) => {
    for (const [status, outcome] of [
      [200, 'delivered'],
      [410, 'refused'],
    ]) {
      const { receipt, requests } = await deliverTo(({ socket }) =>
        socket.end(`HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 ${status} Said\r\n${rest}`),
      );
      expect([receipt.outcome, receipt.status, requests.length]).toEqual([outcome, status, 1]);
    }
  });

  test('when the server answers and hangs up before it has read the body', async () => {
    // In a process of its own, so that it hangs up while we write.
    const program = `require('net').createServer({ noDelay: true }, (socket) => socket.on('error', () => {}).once('data', () =>
      socket.write('HTTP/1.1 413 Too Large\\r\\nContent-Length: 0\\r\\n\\r\\n', () => socket.destroy()),
    )).listen(0, '127.0.0.1', function () { console.log(String(this.address().port)); })`;
    const server = spawn(process.execPath, ['-e', program]);
    onTestFinished(() => void server.kill());
    const sender = senderFor(webhook(`http://127.0.0.1:${Number(await once(server.stdout, 'data'))}/`));
    const large = delivery('x'.repeat(8_000_000));
    for (let count = 0; count < 40; count++) expect(await sender.deliver(large)).toMatchObject({ status: 413 });
  });
});

describe('OAuth2', () => {
  const issue = (fields?) => (response, _, count) =>
    response.end(JSON.stringify({ access_token: `access-${count}`, expires_in: 3600, ...fields }));

  async function withOAuth(respond, issuing = issue(), keys = {}, SECRET = 'open:sesame') {
    const [endpoint, issuer] = [await serve(respond), await serve(issuing, certificates.server)];
    const oauth2 = {
      tokenUrl: issuer.url,
      clientIdFromEnv: 'ID',
      clientSecretFromEnv: 'SECRET',
      scope: 'a b',
      ...keys,
    };
    const secrets = { ID: 'yard', SECRET, CA: certificates.ca };
    const sender = senderFor(webhook(endpoint.url, { oauth2, caFromEnv: 'CA' }), secrets);
    const bearers = () => endpoint.requests.map(({ headers }) => headers.authorization);
    return { deliver: () => sender.deliver(delivery()), bearers, grants: issuer.requests };
  }

  test('one token serves concurrent and later deliveries', async () => {
    const { deliver, bearers, grants } = await withOAuth(accept);
    await Promise.all([deliver(), deliver()]);
    await deliver();
    expect(bearers()).toEqual(Array(3).fill('Bearer access-1'));
    expect(grants.map(({ headers, body }) => [headers.authorization, String(body)])).toEqual([
      [`Basic ${btoa('yard:open%3Asesame')}`, 'grant_type=client_credentials&scope=a+b'],
    ]);
  });

  test('the token request has the audience, the resource and a user agent', async () => {
    const keys = { audience: 'https://api.test/', resource: 'urn:yard', clientAuth: 'form' };
    const { deliver, grants } = await withOAuth(accept, issue(), keys);
    await deliver();
    expect(grants.map(({ headers }) => [headers['user-agent'], headers.authorization])).toEqual([
      ['Stagewire', undefined],
    ]);
    expect(Object.fromEntries(new URLSearchParams(String(grants[0].body)))).toMatchObject({
      audience: keys.audience,
      resource: keys.resource,
      client_secret: 'open:sesame',
    });
  });

  test('a token endpoint that does not percent-decode Basic works with basicUnencoded, which the error suggests', async () => {
    const secret = 'q7+Lm/Zr0aTx9w==';
    const literal = (response, request, count) =>
      request.headers.authorization === `Basic ${btoa(`yard:${secret}`)}`
        ? issue()(response, request, count)
        : response.writeHead(401).end();
    const deliverWith = async (keys) => (await withOAuth(accept, literal, keys, secret)).deliver();
    expect(await deliverWith({})).toEqual(unavailable(/try clientAuth: basicUnencoded.*answered 401/));
    expect(await deliverWith({ clientAuth: 'basicUnencoded' })).toMatchObject({ outcome: 'delivered' });
  });

  test("the token endpoint's Retry-After counts", async () => {
    const { deliver } = await withOAuth(accept, (response) => response.writeHead(429, { 'retry-after': '7' }).end());
    expect(await deliver()).toMatchObject({ outcome: 'unavailable', retryAfterMs: 7000 });
  });

  test('an expired token is renewed', async () => {
    const { deliver, bearers } = await withOAuth(accept, issue({ expires_in: 0 }));
    await deliver();
    await deliver();
    expect(bearers()).toEqual(['Bearer access-1', 'Bearer access-2']);
  });

  test('a 401 gets a new token within the attempt', async () => {
    const { deliver } = await withOAuth((response, { headers }) =>
      response.writeHead(headers.authorization === 'Bearer access-1' ? 401 : 202).end(),
    );
    expect(await deliver()).toEqual({ outcome: 'delivered', status: 202 });
  });

  test('a second 401 stands, and its echo of the token is hidden', async () => {
    const { deliver, bearers } = await withOAuth((response, { headers }) =>
      response.writeHead(401).end(headers.authorization),
    );
    expect(await deliver()).toMatchObject(unavailable(/^the endpoint answered 401: Bearer \[secret\]$/));
    expect(bearers()).toEqual(['Bearer access-1', 'Bearer access-2']);
  });

  test('a token endpoint that wants the credentials in the form gets them there', async () => {
    const { deliver } = await withOAuth(accept, (response, request, count) =>
      request.body.includes('client_secret=') ? issue()(response, request, count) : response.writeHead(401).end(),
    );
    expect(await deliver()).toMatchObject({ outcome: 'delivered' });
  });

  test("the token endpoint's 400 is retried, and its nonsense is named", async () => {
    const refusing = await withOAuth(accept, (response, { body }) => response.writeHead(400).end(body));
    expect(await refusing.deliver()).toEqual(unavailable(/token endpoint answered 400.*client_secret=\[secret\]$/));
    const rambling = await withOAuth(accept, (response) => response.end('<html>'));
    expect(await rambling.deliver()).toEqual(unavailable(/not JSON with an access_token/));
    expect([...refusing.bearers(), ...rambling.bearers()]).toEqual([]);
  });
});
