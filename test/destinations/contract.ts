import { randomUUID } from 'node:crypto';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { systemNetwork } from '../../lib/destinations/net/network.ts';
import { createSender } from '../../lib/destinations/sender.ts';
import { traceparentOf } from '../../lib/destinations/traceparent.ts';
import { listen } from '../../lib/local/http.ts';
import { freePorts } from '../support/ports.ts';

export const HOME = { account: '000000000000', region: 'us-east-1', name: 'stagewire' };

export function delivery(body = '{"price":"₹5"}') {
  return { executionId: `wfx_${randomUUID()}`, traceparent: traceparentOf('trace'), body: Buffer.from(body) };
}

/** A sender for one test. `secrets` is read on each delivery, so a test may change it. */
export function senderFor(destination, secrets = {}, network = {}) {
  const sender = createSender(
    { name: 'test.destination', timeoutMs: 20_000, allowPrivateNetwork: false, ...destination },
    { secret: async (name) => secrets[name], network: { ...systemNetwork(true), ...network }, home: HOME },
  );
  onTestFinished(() => sender.close());
  return sender;
}

export const unavailable = (cause) => ({ outcome: 'unavailable', error: expect.stringMatching(cause) });

/**
 * What every type of destination promises. `open()` gives a working one behind TLS: its `destination`, its `secrets`,
 * `at(port)` for the same on another port, and `received()` for the messages that have reached it.
 * One that does not name its own host has no certificates, secrets or address guard to test.
 */
export function destinationContract(open, { largest = 8 * 1_048_576, namesItsHost = true } = {}) {
  describe('the contract of every destination', () => {
    test('the bytes arrive unchanged, with the execution id and the trace', async () => {
      const { destination, secrets, received } = await open();
      const sent = delivery();
      expect(await senderFor(destination, secrets).deliver(sent)).toMatchObject({ outcome: 'delivered' });
      expect(await received()).toEqual([sent]);
    });

    test('the largest invocation arrives', async () => {
      const { destination, secrets, received } = await open();
      const sent = delivery(JSON.stringify('x'.repeat(largest - 2)));
      expect(await senderFor(destination, secrets).deliver(sent)).toMatchObject({ outcome: 'delivered' });
      expect((await received())[0].body.equals(sent.body)).toBe(true);
    });

    test('concurrent deliveries each arrive once', async () => {
      const { destination, secrets, received } = await open();
      const sender = senderFor(destination, secrets);
      const sent = Array.from({ length: 20 }, () => delivery());
      const receipts = await Promise.all(sent.map(sender.deliver));
      expect(receipts.map(({ outcome }) => outcome)).toEqual(sent.map(() => 'delivered'));
      const ids = (all) => all.map(({ executionId }) => executionId).sort();
      expect(ids(await received())).toEqual(ids(sent));
    });

    test('one connection serves one delivery after another', async () => {
      const { at, port, secrets } = await open();
      const lookups = [];
      const resolve = async (host) => lookups.push(host) && ['127.0.0.1'];
      const sender = senderFor(at(port, 'hooks.test'), secrets, { resolve });
      for (let count = 0; count < 3; count++) expect((await sender.deliver(delivery())).outcome).toBe('delivered');
      expect(lookups).toEqual(['hooks.test']);
    });

    test('a closed port is named as the cause', async () => {
      const { at, secrets } = await open();
      const [port] = await freePorts(1);
      expect(await senderFor(at(port), secrets).deliver(delivery())).toMatchObject(unavailable(/nothing listens/));
    });

    test('a server that says nothing runs into the deadline', async () => {
      const { at, secrets } = await open();
      const silent = createServer((socket) => socket.resume().on('error', () => undefined));
      const { port } = new URL(await listen(silent, 0));
      const receipt = await senderFor({ ...at(port), timeoutMs: 300 }, secrets).deliver(delivery());
      expect(receipt).toMatchObject(unavailable(/^timed out after 300ms/));
      // Closing waits for open connections, so this also shows that the forwarder has let go of its own.
      await new Promise((resolve) => silent.close(resolve));
    });

    test('the deadline covers DNS', async () => {
      const { at, port, secrets } = await open();
      const resolve = () => new Promise(() => undefined);
      const sender = senderFor({ ...at(port, 'hooks.test'), timeoutMs: 50 }, secrets, { resolve });
      expect(await sender.deliver(delivery())).toMatchObject(unavailable(/timed out after 50ms resolving hooks.test/));
    });

    if (!namesItsHost) return;

    test('a certificate from an unknown CA, or for another name, gets nothing', async () => {
      const { destination, at, port, secrets, received } = await open();
      const untrusting = senderFor({ ...destination, caFromEnv: undefined }, secrets);
      expect(await untrusting.deliver(delivery())).toMatchObject(unavailable(/caFromEnv/));
      const misnamed = senderFor(at(port, 'other.test'), secrets, { resolve: async () => ['127.0.0.1'] });
      expect(await misnamed.deliver(delivery())).toMatchObject(unavailable(/for another host name/));
      expect(await received()).toEqual([]);
    });

    test('a private address is refused unless the destination allows it', async () => {
      const { at, port, secrets, received } = await open();
      const deployed = { allowLoopback: false, resolve: async () => ['127.0.0.1'] };
      for (const host of ['127.0.0.1', 'hooks.test']) {
        const receipt = await senderFor(at(port, host), secrets, deployed).deliver(delivery());
        expect(receipt).toEqual({ outcome: 'refused', error: expect.stringContaining('allowPrivateNetwork') });
      }
      expect(await received()).toEqual([]);
      const allowed = senderFor({ ...at(port, 'hooks.test'), allowPrivateNetwork: true }, secrets, deployed);
      expect(await allowed.deliver(delivery())).toMatchObject({ outcome: 'delivered' });
    });

    test('a missing or malformed secret is named, and takes effect once it is set', async () => {
      const { destination, secrets } = await open();
      const changing = { ...secrets, CA: undefined };
      const sender = senderFor(destination, changing);
      expect(await sender.deliver(delivery())).toMatchObject(unavailable(/stagewire secrets set CA/));
      changing.CA = 'not a certificate';
      expect(await sender.deliver(delivery())).toMatchObject(unavailable(/caFromEnv is not a PEM certificate/));
      changing.CA = secrets.CA.replaceAll('\n', '\\n');
      expect(await sender.deliver(delivery())).toMatchObject({ outcome: 'delivered' });
    });

    test('a secret store that fails is no attempt', async () => {
      const { destination } = await open();
      const failing = {
        get CA() {
          throw new Error('throttled');
        },
      };
      await expect(senderFor(destination, failing).deliver(delivery())).rejects.toThrow('throttled');
    });
  });
}
