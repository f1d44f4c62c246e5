import type { Socket } from 'node:net';
import { formatBytes } from '../../../contract/limits.ts';
import { DeliveryError } from '../../net/causes.ts';

// amqplib trusts its broker: it buffers whatever is announced, and throws from socket events, which ends the process.
// A tenant's broker is a stranger. So its bytes pass here first, and amqplib sees only the frames that a publisher
// can expect. Anything else closes the connection, which is one failed attempt.

export interface Guard {
  /** The socket option that hands its bytes to the guard. */
  readonly onread: { buffer: Buffer; callback(this: Socket, length: number, buffer: Uint8Array): boolean };
  /** Lets through what follows the handshake, once there are listeners for it. */
  open(): void;
  /** Tells of a message that is being published. The broker may return it until the result is disposed of. */
  publishing(bytes: number): Disposable;
}

/** The frame size that amqplib asks for. */
const MAX_FRAME_BYTES = 131_072;
/** What a broker may send after a publish, besides returning the messages that are under way. */
const SPARE_BYTES = 262_144;
const [METHOD, HEADER, BODY, HEARTBEAT] = [1, 2, 3, 8];
const [FRAME_START, FRAME_END] = [7, 1];

/** A method is named by its class and its number, as in AMQP 0-9-1. */
const HANDSHAKE = { start: '10.10', tune: '10.30', openOk: '10.41', close: '10.50' };
const ON_CONNECTION = new Set(
  Object.values({ close: '10.50', closeOk: '10.51', blocked: '10.60', unblocked: '10.61' }),
);
const CONFIRMS = new Set(Object.values({ ack: '60.80', nack: '60.120' }));
const ON_CHANNEL = new Set([
  ...Object.values({
    openOk: '20.11',
    close: '20.40',
    closeOk: '20.41',
    declareOk: '50.11',
    selectOk: '85.11',
    returned: '60.50',
  }),
  ...CONFIRMS,
]);

export function createGuard(): Guard {
  const underWay = new Set<{ bytes: number }>();
  let phase: 'handshake' | 'opening' | 'open' = 'handshake';
  let [credit, published] = [SPARE_BYTES, 0];
  let unread = Buffer.alloc(0);
  let socket: Socket | undefined;

  /** What is wrong with a whole frame. */
  function flawOf(frame: Buffer): string | undefined {
    const [type, channel, payload] = [
      frame.readUInt8(0),
      frame.readUInt16BE(1),
      frame.subarray(FRAME_START, -FRAME_END),
    ];
    const method =
      type === METHOD && payload.length >= 4 ? `${payload.readUInt16BE(0)}.${payload.readUInt16BE(2)}` : '';
    const unexpected = 'a frame that a publisher does not expect';
    if (phase === 'handshake') {
      if (method === HANDSHAKE.openOk) phase = 'opening';
      return channel === 0 && Object.values(HANDSHAKE).includes(method) ? undefined : unexpected;
    }
    if (channel === 0) return type === HEARTBEAT || ON_CONNECTION.has(method) ? undefined : unexpected;
    // Both a content header's size and a confirm's tag are the eight bytes after the first four.
    const number = payload.length >= 12 ? Number(payload.readBigUInt64BE(4)) : Number.POSITIVE_INFINITY;
    if (type === HEADER) {
      return underWay.values().some(({ bytes }) => number <= bytes) ? undefined : 'a message that was not published';
    }
    if (CONFIRMS.has(method)) return number <= published ? undefined : 'a confirm of a message that was not published';
    return type === BODY || ON_CHANNEL.has(method) ? undefined : unexpected;
  }

  function refuse(flaw: string): void {
    socket?.destroy(
      new DeliveryError(
        `the broker sent ${flaw}, so the connection was closed; check the host, the port and the tls setting`,
      ),
    );
  }

  function pass(): void {
    while (phase !== 'opening' && unread.length >= FRAME_START && !socket?.destroyed) {
      const length = FRAME_START + unread.readUInt32BE(3) + FRAME_END;
      if (length > MAX_FRAME_BYTES) refuse('something that is not AMQP 0-9-1');
      if (length > Math.min(MAX_FRAME_BYTES, unread.length)) return;
      const frame = unread.subarray(0, length);
      unread = unread.subarray(length);
      const flaw = flawOf(frame);
      if (flaw) refuse(flaw);
      else socket?.push(frame);
    }
  }

  return {
    onread: {
      buffer: Buffer.alloc(65_536),
      callback(length, buffer) {
        socket = this;
        credit -= length;
        unread = Buffer.concat([unread, buffer.subarray(0, length)]);
        if (credit < 0) refuse(`over ${formatBytes(SPARE_BYTES)} that were not asked for`);
        else pass();
        return true;
      },
    },
    open() {
      phase = 'open';
      pass();
    },
    publishing(bytes) {
      const message = { bytes };
      underWay.add(message);
      published++;
      // Each frame of a returned message has eight bytes around its share of the body.
      credit = SPARE_BYTES + underWay.values().reduce((sum, each) => sum + 1.01 * each.bytes, 0);
      return { [Symbol.dispose]: () => void underWay.delete(message) };
    },
  };
}
