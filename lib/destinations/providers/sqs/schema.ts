import * as z from 'zod';
import { section, textLike } from '../../../input/scalars.ts';
import { type ProviderSchema, policyKeys } from '../../core/schema.ts';
import { QUEUE_URL, ROLE_ARN, type SqsDestination, trespassOf } from './destination.ts';

/** Its requests go to AWS and nowhere else, so it has no keys for TLS or private networks. */
export const sqsSchema: ProviderSchema<SqsDestination> = {
  keys: section({
    queueUrl: textLike(
      z.string().regex(QUEUE_URL, "must be a queue's URL, as https://sqs.<region>.amazonaws.com/<account>/<name>"),
    ),
    roleArn: textLike(z.string().regex(ROLE_ARN, "must be a role's ARN, as arn:aws:iam::<account>:role/<name>"))
      .optional()
      .describe('A role that may send to the queue. Only the file may leave it out'),
    ...policyKeys,
  }),
  urls: [],
  check: (destination) => ({ ...destination, allowPrivateNetwork: false }),
  checkTenants(destination, home, report) {
    const trespass = trespassOf(destination, home);
    if (trespass) report.error([trespass.key], trespass.fault);
  },
};
