import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../contract/errors.ts';
import { type AwsCall, describeCall } from './aws-call.ts';
import { answerAsBus } from './bus.ts';
import type { Emulators } from './emulators.ts';
import { close, listen, readBody } from './http.ts';
import type { LocalRoles } from './roles.ts';
import type { LocalSecrets } from './secrets.ts';

/** What to do with a call in place of simply passing it on. */
export interface Interference {
  /** Answer with this error, and leave the emulator untouched. */
  readonly refuse?: { readonly name: string; readonly message: string; readonly status?: number };
  /** Pass on this body in place of the call's own. */
  readonly body?: Buffer;
  /** Carry the call out, wait for this, and then drop the connection without an answer. */
  readonly loseAnswer?: () => void | Promise<void>;
}

export type Interceptor = (call: AwsCall) => Interference | undefined | Promise<Interference | undefined>;

/** The one seam: every AWS call of every function passes here, to be counted, checked or failed on purpose. */
export interface Endpoint {
  readonly url: string;
  /** Interceptors are asked in order, until one interferes. Returns the function that removes this one. */
  intercept(interceptor: Interceptor): () => void;
  /** Tells of each call that was carried out, just before it is answered. */
  observe(observer: (call: AwsCall, status: number) => void): () => void;
  stop(): Promise<void>;
}

export async function startEndpoint(
  emulators: Emulators,
  { secrets, roles }: { secrets: LocalSecrets; roles: LocalRoles },
  port: number,
): Promise<Endpoint> {
  const interceptors = new Set<Interceptor>();
  const observers = new Set<(call: AwsCall, status: number) => void>();
  // Node accepts one connection in each turn of its loop, and dynalite holds an item's lock over several turns. With
  // every waiting call in one turn, a new instance or a busy item would wait many times longer than the rest.
  let lastTurn = Promise.resolve();

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const call = describeCall(request, (await readBody(request)) ?? Buffer.alloc(0));
    lastTurn = lastTurn.then(() => nextTurn());
    await lastTurn;
    let interference: Interference | undefined;
    for (const interceptor of interceptors) interference ??= await interceptor(call);
    const { refuse, body = call.body, loseAnswer } = interference ?? {};
    if (refuse) return answerError(response, call.service, refuse);
    if (loseAnswer) swallowAnswer(response, loseAnswer);
    for (const observer of observers) beforeAnswer(response, () => observer(call, response.statusCode));
    if (call.service === 'secretsmanager') return answerSecrets(response, secrets, call);
    if (call.service === 'sts') return answerRoles(response, roles, call);
    if (call.service === 'events') return answerJson(response, answerAsBus(call));
    (call.service === 'dynamodb' ? emulators.dynamodb : emulators.sqsAndS3)(replay(request, body), response);
  }

  const server = createServer({ keepAliveTimeout: 600_000, requestTimeout: 0 }, (request, response) => {
    handle(request, response).catch((error) => response.writeHead(400).end(messageOf(error)));
  });
  return {
    url: await listen(server, port),
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => interceptors.delete(interceptor);
    },
    observe(observer) {
      observers.add(observer);
      return () => observers.delete(observer);
    },
    stop: () => close(server),
  };
}

/** The emulators read a request as a stream, and this one's has been read already. */
function replay(
  { method, url, headers, rawHeaders, socket, httpVersion }: IncomingMessage,
  body: Buffer,
): IncomingMessage {
  const stream = new Readable({ read: () => undefined });
  stream.push(body);
  stream.push(null);
  const { 'transfer-encoding': _framing, ...rest } = headers;
  const measured = { ...rest, 'content-length': String(body.length) };
  return Object.assign(stream, {
    method,
    url,
    headers: measured,
    rawHeaders,
    socket,
    connection: socket,
    httpVersion,
  }) as never;
}

function beforeAnswer(response: ServerResponse, listener: () => void): void {
  const end = response.end.bind(response);
  response.end = ((...args: Parameters<typeof end>) => {
    listener();
    return end(...args);
  }) as typeof end;
}

function swallowAnswer(response: ServerResponse, first: () => void | Promise<void>): void {
  response.write = () => true;
  response.end = () => {
    void Promise.resolve(first()).finally(() => response.destroy());
    return response;
  };
}

function answerError(
  response: ServerResponse,
  service: AwsCall['service'],
  { name, message, status = 400 }: NonNullable<Interference['refuse']>,
): void {
  if (service === 's3' || service === 'sts') {
    const text = message.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`);
    response.writeHead(status, { 'content-type': 'application/xml' });
    const error = `<Error><Code>${name}</Code><Message>${text}</Message></Error>`;
    response.end(service === 's3' ? error : `<ErrorResponse>${error}</ErrorResponse>`);
  } else {
    response.writeHead(status, { 'content-type': 'application/x-amz-json-1.0' });
    response.end(JSON.stringify({ __type: name, message }));
  }
}

function answerSecrets(response: ServerResponse, secrets: LocalSecrets, { operation, input }: AwsCall): void {
  const answer = secrets.answer(operation, input);
  if ('name' in answer) answerError(response, 'secretsmanager', answer);
  else answerJson(response, answer);
}

function answerRoles(response: ServerResponse, roles: LocalRoles, { input }: AwsCall): void {
  const answer = roles.assume(input);
  if (answer) response.writeHead(200, { 'content-type': 'text/xml' }).end(answer);
  else
    answerError(response, 'sts', { name: 'AccessDenied', message: 'the role does not trust this call', status: 403 });
}

function answerJson(response: ServerResponse, answer: object): void {
  response.writeHead(200, { 'content-type': 'application/x-amz-json-1.1' }).end(JSON.stringify(answer));
}
