import { SECOND } from '../../contract/duration.ts';
import { messageOf } from '../../contract/errors.ts';
import type { Invocation } from '../types.ts';
import { callApi, callOnce, type Reply } from './api-client.ts';
import type { Delivery, Log, Progress, WorkerOptions } from './interfaces.ts';
import { idsOf } from './invocation.ts';
import { checkToken } from './settings.ts';

const HEARTBEAT_TIMEOUT_MS = 10 * SECOND;

/** The routes under one invocation's callback URL. */
export interface StageApi {
  result(body: string): Promise<Reply>;
  failure(reason: string, delivery: Delivery): Promise<Reply>;
  ack(delivery: Delivery): Promise<Reply>;
  /** Tries once, and never rejects. */
  heartbeat(body: Progress & Pick<Delivery, 'dispatchId'>): Promise<Reply>;
  signedUrl(): Promise<string>;
  /** Adds the invocation's ids. */
  readonly log: Log;
}

export function stageApi(
  invocation: Invocation,
  url: string,
  settings: Pick<WorkerOptions, 'token'> & { readonly retryForMs: number; readonly log: Log },
): StageApi {
  const { token, retryForMs } = settings;
  const stageUrl = `${url}/stages/${encodeURIComponent(invocation.stage.operation)}`;
  const log: Log = (message, fields) => settings.log(message, { ...idsOf(invocation), ...fields });
  const currentToken = async (): Promise<string> =>
    checkToken(typeof token === 'function' ? await token(invocation) : token);

  async function call(target: string, body?: string): Promise<Reply> {
    const send = (bearer: string): Promise<Reply> =>
      callApi({ url: target, token: bearer, body }, retryForMs, ({ summary }) =>
        log('trying the API again', { detail: summary }),
      );
    const first = await currentToken();
    let reply = await send(first);
    // The token may have been rotated meanwhile, and finished work should not be lost over that.
    const second = reply.status === 401 ? await currentToken() : first;
    if (second !== first) reply = await send(second);
    const { warnings } = reply.body;
    if (Array.isArray(warnings) && warnings.length > 0) log('the API warns', { warnings });
    return reply;
  }

  return {
    log,
    result: (body) => call(url, body),
    failure: (reason, { dispatchId }) => call(`${stageUrl}/failure`, JSON.stringify({ reason, dispatchId })),
    ack: ({ dispatchId }) => call(`${stageUrl}/ack`, JSON.stringify({ dispatchId })),
    heartbeat: (body) =>
      currentToken().then(
        (bearer) =>
          callOnce({
            url: `${stageUrl}/heartbeat`,
            token: bearer,
            body: JSON.stringify(body),
            timeoutMs: HEARTBEAT_TIMEOUT_MS,
          }),
        (error: unknown) => ({
          status: 0,
          body: {},
          summary: `there is no token: ${messageOf(error)}`,
          at: Date.now(),
        }),
      ),
    async signedUrl() {
      const { body, summary } = await call(`${stageUrl}/media`);
      if (typeof body.signedUrl !== 'string') throw new Error(`there is no signed URL: ${summary}`);
      return body.signedUrl;
    },
  };
}
