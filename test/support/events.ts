import { createHash, randomUUID } from 'node:crypto';

// Events with the fields that AWS documents, built apart from the local stack's own.

/** One record of a FIFO batch. */
export function sqsRecord(eventSourceARN, message, { id = randomUUID(), group = id } = {}) {
  const body = JSON.stringify(message);
  const now = String(Date.now());
  return {
    messageId: id,
    receiptHandle: `AQEB${id}`,
    body,
    attributes: {
      ApproximateReceiveCount: '1',
      SentTimestamp: now,
      SequenceNumber: '18849496460467696128',
      MessageGroupId: group,
      SenderId: 'AIDAEXAMPLE',
      MessageDeduplicationId: id,
      ApproximateFirstReceiveTimestamp: now,
    },
    messageAttributes: {},
    md5OfBody: createHash('md5').update(body).digest('hex'),
    eventSource: 'aws:sqs',
    eventSourceARN,
    awsRegion: 'us-east-1',
  };
}

const CONTEXT = { accountId: '123456789012', apiId: 'a1b2c3', domainName: 'api.example.com', requestId: 'id' };
const listed = (values) => values && Object.fromEntries(Object.entries(values).map(([name, value]) => [name, [value]]));
const filled = (route, parameters) => route.replace(/\{(\w+)\+?\}/g, (_, name) => parameters[name]);
/** A Buffer travels as base64. */
const encoded = (body) => ({
  body: Buffer.isBuffer(body) ? body.toString('base64') : body,
  isBase64Encoded: Buffer.isBuffer(body),
});

function proxyEvent({ method, route, parameters = null, headers = null, query = null, body = null }, stage, base) {
  const path = base + filled(route, parameters);
  return {
    resource: route,
    path,
    httpMethod: method,
    headers,
    multiValueHeaders: listed(headers),
    queryStringParameters: query,
    multiValueQueryStringParameters: listed(query),
    requestContext: { ...CONTEXT, httpMethod: method, path, resourcePath: route, stage, identity: {} },
    pathParameters: parameters,
    stageVariables: null,
    ...encoded(body),
  };
}

/** Each takes `{method, route, parameters, headers, query, body}`. */
export const GATEWAY_EVENTS = {
  'REST API': (request) => proxyEvent(request, 'v1', ''),
  'REST API under a base path': (request) => proxyEvent(request, 'v1', '/hub'),
  'HTTP API, format 1.0': (request) => ({ version: '1.0', ...proxyEvent(request, '$default', '') }),
};
