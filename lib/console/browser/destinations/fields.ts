import type { DestinationView } from '../../../delivery/destination-view.ts';

// The keys of a destination, as its form offers them. The API checks their values.

export type Provider = DestinationView['provider'];

export interface Field {
  /** Its path in the destination, with dots. */
  readonly key: string;
  readonly label: string;
  /** `secret` and `pem` are never shown again. */
  readonly kind?: 'number' | 'flag' | 'secret' | 'pem';
  readonly options?: Readonly<Record<string, string>>;
  /** What applies without it: a flag's value, or text to show in the empty field. */
  readonly byDefault?: string | boolean;
  readonly hint?: string;
  readonly isRequired?: true;
}

/** A group with a title is folded until it is asked for. */
export interface Group {
  readonly title?: string;
  readonly fields: readonly Field[];
}

const HEARTBEAT = {
  key: 'heartbeatTimeout',
  label: 'Heartbeat timeout',
  hint: 'After this much silence, the work is offered again.',
};

const LIMITS: readonly Field[] = [
  { key: 'timeout', label: 'Timeout', byDefault: '15s' },
  { key: 'maxConcurrency', label: 'Deliveries at once', kind: 'number', byDefault: 'No limit' },
  { key: 'rateLimit', label: 'Deliveries a second', kind: 'number', byDefault: 'No limit' },
  { key: 'whenDown', label: 'While it is down', options: { hold: 'Hold its stages', fail: 'Let its stages fail' } },
  { ...HEARTBEAT, byDefault: 'None' },
];

const CERTIFICATES: Group = {
  title: 'Certificates',
  fields: [
    { key: 'ca', label: 'Private CA', kind: 'pem' },
    { key: 'clientCert', label: 'Client certificate', kind: 'pem' },
    { key: 'clientKey', label: 'Client key', kind: 'pem' },
  ],
};

export const PROVIDERS: Record<Provider, { title: string; about: string; groups: readonly Group[]; hasRole?: true }> = {
  webhook: {
    title: 'Webhook',
    about: 'Each invocation is posted to your HTTPS endpoint.',
    groups: [
      { fields: [{ key: 'url', label: 'URL', isRequired: true, byDefault: 'https://' }] },
      {
        title: 'OAuth2',
        fields: [
          { key: 'oauth2.tokenUrl', label: 'Token endpoint', hint: 'Leave it empty to use no OAuth2.' },
          { key: 'oauth2.clientId', label: 'Client id', kind: 'secret' },
          { key: 'oauth2.clientSecret', label: 'Client secret', kind: 'secret' },
          { key: 'oauth2.scope', label: 'Scope' },
          { key: 'oauth2.audience', label: 'Audience' },
          { key: 'oauth2.resource', label: 'Resource' },
          {
            key: 'oauth2.clientAuth',
            label: 'Credentials are sent',
            options: {
              '': 'As Basic, then in the form',
              basic: 'As Basic',
              basicUnencoded: 'As Basic, unencoded',
              form: 'In the form',
            },
          },
        ],
      },
      CERTIFICATES,
      {
        title: 'Limits and outages',
        fields: [...LIMITS, { key: 'resultInResponse', label: 'The answer holds the result', kind: 'flag' }],
      },
    ],
  },
  rabbitmq: {
    title: 'RabbitMQ',
    about: 'Each invocation is published to your broker.',
    groups: [
      {
        fields: [
          { key: 'host', label: 'Host', isRequired: true, byDefault: 'name:5671' },
          { key: 'queue', label: 'Queue' },
          { key: 'username', label: 'User name' },
          { key: 'password', label: 'Password', kind: 'secret' },
          { key: 'tls', label: 'Connect with TLS', kind: 'flag', byDefault: true },
          { key: 'declareQueue', label: 'Declare the queue', kind: 'flag' },
        ],
      },
      {
        title: 'Routing',
        fields: [
          { key: 'vhost', label: 'Virtual host', byDefault: '/' },
          { key: 'deadLetterQueue', label: 'Dead letters go to' },
          { key: 'exchange', label: 'Exchange', hint: 'In place of a queue.' },
          { key: 'routingKey', label: 'Routing key' },
        ],
      },
      CERTIFICATES,
      { title: 'Limits and outages', fields: LIMITS },
    ],
  },
  sqs: {
    title: 'Amazon SQS',
    about: 'Each invocation is sent to your standard or FIFO queue.',
    hasRole: true,
    groups: [
      {
        fields: [
          { key: 'queueUrl', label: 'Queue URL', isRequired: true, byDefault: 'https://sqs.' },
          { key: 'roleArn', label: 'Role ARN', isRequired: true, byDefault: 'arn:aws:iam::' },
        ],
      },
      { title: 'Limits and outages', fields: LIMITS },
    ],
  },
  pull: {
    title: 'Pull',
    about: 'Your workers ask for their work, so nothing has to reach them.',
    groups: [{ fields: [{ ...HEARTBEAT, byDefault: '2m' }] }],
  },
};
