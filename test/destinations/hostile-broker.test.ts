import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../lib/local/http.ts';
import { SEED } from '../support/fuzz.ts';
import { seeded } from '../support/random.ts';
import { delivery, senderFor, unavailable } from './contract.ts';

// A mock broker on loopback that answers as RabbitMQ would, until a test has it say something else. An error that
// escaped the sender would fail this file.

const bytes = (...parts) =>
  Buffer.concat(parts.map((part) => (Buffer.isBuffer(part) ? part : Buffer.from([part].flat()))));
const number = (value, length) => Buffer.from(value.toString(16).padStart(2 * length, '0'), 'hex');
const frame = (type, channel, payload) => bytes(type, number(channel, 2), number(payload.length, 4), payload, 0xce);
const method = (channel, classId, id, ...fields) =>
  frame(1, channel, bytes(number(classId, 2), number(id, 2), ...fields));
const long = (text) => bytes(number(text.length, 4), Buffer.from(text));

const ack = (channel, tag = 1) => method(channel, 60, 80, number(tag, 8), 0);
const returned = (channel, size) =>
  bytes(
    method(channel, 60, 50, number(312, 2), 0, 0, 0),
    frame(2, channel, bytes(number(60, 2), [0, 0], number(size, 8), [0, 0])),
  );

/** By the method that is answered. */
const ANSWERS = {
  start: () => method(0, 10, 10, [0, 9], number(0, 4), long('PLAIN'), long('en_US')),
  '10.11': () => method(0, 10, 30, number(0, 2), number(131_072, 4), number(0, 2)),
  '10.40': () => method(0, 10, 41, 0),
  '10.50': () => method(0, 10, 51),
  '20.10': (channel) => method(channel, 20, 11, number(0, 4)),
  '85.10': (channel) => method(channel, 85, 11),
  '60.40': (channel) => ack(channel),
};

/** `alter(step, answer, socket)` gives what is sent in place of an answer. */
async function brokerThat(alter, timeoutMs = 20_000) {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => undefined));
    const say = (step, channel) => ANSWERS[step] && socket.write(alter(step, ANSWERS[step](channel), socket));
    let unread;
    socket.on('data', (chunk) => {
      if (!unread) say('start');
      unread = unread ? bytes(unread, chunk) : chunk.subarray(8);
      while (unread.length >= 7 && unread.length >= 8 + unread.readUInt32BE(3)) {
        if (unread[0] === 1) say(`${unread.readUInt16BE(7)}.${unread.readUInt16BE(9)}`, unread.readUInt16BE(1));
        unread = unread.subarray(8 + unread.readUInt32BE(3));
      }
    });
  });
  const { host } = new URL(await listen(server, 0));
  const destination = {
    provider: 'rabbitmq',
    host,
    tls: false,
    vhost: '/',
    queue: 'q',
    username: 'u',
    passwordFromEnv: 'P',
  };
  const sender = senderFor({ ...destination, timeoutMs }, { P: 'password' });
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { sender, sockets };
}

const adding = (at, more) => (step, answer) => (step === at ? bytes(answer, more) : answer);
const replacing = (at, other) => (step, answer) => (step === at ? other : answer);

test('the mock, left alone, takes a delivery', async () => {
  const { sender } = await brokerThat((_step, answer) => answer);
  expect(await sender.deliver(delivery())).toEqual({ outcome: 'delivered' });
});

test.each([
  ['a frame for an unknown channel with its open-ok', adding('10.40', method(7, 20, 11, number(0, 4))), /channel/i],
  ['a delivery', replacing('60.40', method(1, 60, 60, 0, number(1, 8), 0, 0, 0)), /does not expect/],
  ['a frame of four gigabytes', replacing('start', bytes(1, 0, 0, number(0xffff_ffff, 4))), /not AMQP/],
  ['a confirm of message 4,000,000,000', replacing('60.40', ack(1, 4e9)), /not published/],
  ['a return of a terabyte', replacing('60.40', returned(1, 1e12)), /not published/],
])('%s is one failed attempt', async (_what, alter, cause) => {
  const { sender } = await brokerThat(alter);
  expect(await sender.deliver(delivery())).toEqual(unavailable(cause));
});

test.each([
  ['an endless return', returned(1, 1e12), frame(3, 1, Buffer.alloc(100_000))],
  ['endless heartbeats', Buffer.alloc(0), bytes(...Array(10_000).fill(frame(8, 0, Buffer.alloc(0))))],
])('%s after the confirm closes the connection', async (_what, start, more) => {
  const { sender, sockets } = await brokerThat((_step, answer) => answer);
  expect(await sender.deliver(delivery())).toEqual({ outcome: 'delivered' });
  const [socket] = sockets;
  const write = (chunk) => new Promise((resolve) => socket.write(chunk, resolve));
  await write(start);
  // What the kernel's buffers take is written, and never read.
  while (!socket.destroyed && socket.bytesWritten < 50_000_000) await write(more);
  expect(socket.bytesWritten).toBeLessThan(50_000_000);
});

test('whatever a broker says, each delivery ends with a receipt', async () => {
  const random = seeded(SEED, 'broker');
  const below = (limit) => Math.floor(random() * limit);
  const pick = (list) => list[below(list.length)];
  const noise = () => Buffer.from(Array.from({ length: below(40) }, () => pick([0, 0, 1, 255, below(256)])));
  const METHODS = [
    [10, 10],
    [10, 30],
    [10, 41],
    [10, 50],
    [10, 51],
    [10, 60],
    [10, 61],
    [20, 11],
    [20, 40],
    [20, 41],
    [50, 11],
    [85, 11],
    [60, 50],
    [60, 80],
    [60, 120],
    [60, 30],
  ];
  const stray = () =>
    pick([
      () => method(below(3), ...pick(METHODS), noise()),
      () => method(below(3), ...pick(METHODS), Buffer.alloc(below(16))),
      () => frame(pick([1, 2, 3, 8, below(256)]), below(3), noise()),
      () => pick(Object.values(ANSWERS))(below(3)),
      () => returned(1, below(20)),
    ])();
  const flip = (answer) => Buffer.from(answer.map((byte) => (random() < 0.1 ? below(256) : byte)));
  const CHANGES = [
    flip,
    stray,
    (answer) => bytes(answer, stray(), stray()),
    (answer) => bytes(stray(), answer),
    (answer) => answer.subarray(0, below(answer.length)),
  ];
  const outcomes = await Promise.all(
    Array.from({ length: 12 }, async () => {
      const { sender } = await brokerThat((_step, answer, socket) => {
        if (random() < 0.03) setImmediate(() => socket.resetAndDestroy());
        return random() < 0.2 ? pick(CHANGES)(answer) : answer;
      }, 150);
      const seen = [];
      while (seen.length < Number(process.env.FUZZ_ROUNDS ?? 40)) {
        seen.push(...(await Promise.all([delivery(), delivery()].map(sender.deliver))));
        await (random() < 0.7 && sender.close());
      }
      return seen.map(({ outcome }) => outcome);
    }),
  );
  expect(outcomes.flat().filter((outcome) => !['delivered', 'unavailable'].includes(outcome))).toEqual([]);
  expect(outcomes.flat()).toContain('unavailable');
});
