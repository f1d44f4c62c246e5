import { randomUUID } from 'node:crypto';
import { DeleteMessageCommand, ReceiveMessageCommand, SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { SCOPES } from '../../lib/contract/scopes.ts';
import { localAws } from '../../lib/local/identity.ts';
import { connectTo } from '../../lib/operator/connection.ts';
import { stageQueueUrls } from '../../lib/platform/outputs.ts';
import { issueToken, OPERATOR } from '../../lib/tenants/issue-token.ts';
import { until } from './until.ts';

export const TENANT = { organisationId: 'acme', projectId: 'yard' };

export function handOff(overrides = {}) {
  return {
    operation: 'event',
    key: `yard/1790258400_${randomUUID()}.mp4`,
    recordingTimestamp: 1790258400,
    user: TENANT,
    device: { deviceKey: 'gate', deviceName: 'Yard gate', siteIds: ['north'] },
    inputs: { classify: { properties: ['person'], objectCount: 1, details: [] } },
    ...overrides,
  };
}

export function resultBody(operation, channel) {
  return { schema: 'uug.ai/workflow-result/v1', stage: { operation }, ...channel };
}

const asBody = (body) => (typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));

/** What a test does to a running stack, as its users would: over HTTP and through SQS. */
export async function clientFor(outputs, endpoint) {
  const aws = localAws(endpoint);
  const stores = connectTo(outputs, aws);
  const sqs = new SQSClient(aws);
  const issue = (overrides = {}) =>
    issueToken(stores.tokens, stores.tokenKeys, {
      name: 'test',
      tenant: TENANT,
      scopes: SCOPES,
      keyPrefix: '',
      ...overrides,
    });
  const { token } = await issue();

  async function request(method, path, { body, headers, token: own = token } = {}) {
    const response = await fetch(outputs.ApiUrl + path, {
      method,
      headers: { ...(own && { authorization: `Bearer ${own}` }), 'content-type': 'application/json', ...headers },
      body: body === undefined ? undefined : asBody(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson && text ? JSON.parse(text) : undefined,
    };
  }
  const run = async (runId, options?) => (await request('GET', `/workflows/runs/${runId}`, options)).body;

  /** Takes one message off a queue. */
  async function take(QueueUrl) {
    const input = {
      QueueUrl,
      WaitTimeSeconds: 1,
      MessageAttributeNames: ['All'],
      MessageSystemAttributeNames: ['All'],
    };
    const message = await until(async () => (await sqs.send(new ReceiveMessageCommand(input))).Messages?.[0]);
    await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle: message.ReceiptHandle }));
    return message;
  }

  return {
    ...{ outputs, aws, stores, sqs, token, issue, request, run, take },
    apiUrl: outputs.ApiUrl,
    issueOperator: () => issue(OPERATOR),

    /** A tenant of its own, with a token of every scope. It can stand as a request's options. */
    async newTenant(tenant = { organisationId: `org-${randomUUID()}`, projectId: 'yard' }) {
      return { tenant, ...(await issue({ tenant })) };
    },

    stageQueueUrls: stageQueueUrls(outputs),
    takeDeadLetter: (queueUrl = outputs.WorkflowsQueueUrl) => take(queueUrl.replace(/\.fifo$/, '-dlq.fifo')),

    /** Sends a message to the workflows queue. */
    enqueue: (body, group = randomUUID()) =>
      sqs.send(
        new SendMessageCommand({
          QueueUrl: outputs.WorkflowsQueueUrl,
          MessageBody: asBody(body),
          MessageGroupId: group,
          MessageDeduplicationId: randomUUID(),
        }),
      ),

    /** Launches one workflow by hand, and returns its run's id. */
    async launch(workflowId, overrides = {}, options = {}) {
      const body = handOff({ origin: 'manual', workflowId, ...overrides });
      const response = await request('POST', '/workflows/runs', { body, ...options });
      if (response.status !== 202) throw new Error(response.text);
      return response.body.runs[0].runId;
    },

    /** Replays a run as an operator, and returns the new run's id. */
    async replay(runId, body) {
      const headers = { 'stagewire-organisation': TENANT.organisationId, 'stagewire-project': TENANT.projectId };
      const response = await request('POST', `/workflows/runs/${runId}/replay`, {
        ...(await issue(OPERATOR)),
        headers,
        body,
      });
      if (response.status !== 202) throw new Error(response.text);
      return response.body.runs[0].runId;
    },

    callback: (runId, operation, channel, options = {}) =>
      request('POST', `/workflows/runs/${runId}`, { body: resultBody(operation, channel), ...options }),

    /** The run, once it has ended. */
    ended: (runId, options?) =>
      until(async () => {
        const current = await run(runId, options);
        return current.endedAt && current;
      }),

    /** A stage, once `holds` is true of it or is its state. */
    stage: (runId, operation, holds) =>
      until(async () => {
        const stage = (await run(runId)).stages?.find((candidate) => candidate.operation === operation);
        return stage && (typeof holds === 'string' ? stage.state === holds : holds(stage)) && stage;
      }),
  };
}
