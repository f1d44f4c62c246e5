import type { Socket } from 'node:net';
import { codeOf } from './causes.ts';

// A server that has sent its status has decided, even if Node cannot finish the exchange. These two keep that status.

const MAX_BYTES = 4096;
/** The first final status, after any interim answers. */
const STATUS_LINE = /^\s*(?:HTTP\/1\.\d 1\d\d[^\n]*\n(?:[^\r\n][^\n]*\n)*\r?\n)*HTTP\/1\.\d ([2-5]\d\d)[ \r\n]/;
const READ_GRACE_MS = 100;

/** Reads along with Node's parser, which gives no status when it refuses a header that follows. */
export function watchStatus(socket: Socket): { status(): number | undefined; stop(): void } {
  let start = '';
  const note = (chunk: Buffer): void => {
    if (start.length < MAX_BYTES) start += chunk.toString('latin1', 0, MAX_BYTES - start.length);
  };
  socket.prependListener('data', note);
  return {
    status: () => Number(STATUS_LINE.exec(start)?.[1]) || undefined,
    stop: () => void socket.removeListener('data', note),
  };
}

/**
 * A server may answer and hang up before it has read the body. A failed write would destroy the socket with that
 * answer still unread, so it is reported a moment later.
 */
export function readingPastFailedWrites(socket: Socket): Socket {
  const later =
    (done: (error?: Error | null) => void) =>
    (error?: Error | null): void => {
      if (['EPIPE', 'ECONNRESET'].includes(codeOf(error))) setTimeout(done, READ_GRACE_MS, error);
      else done(error);
    };
  const [write, writev] = [socket._write.bind(socket), socket._writev?.bind(socket)];
  socket._write = (chunk, encoding, done) => write(chunk, encoding, later(done));
  socket._writev = writev && ((chunks, done) => writev(chunks, later(done)));
  return socket;
}
