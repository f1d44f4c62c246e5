import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { close, listen } from '../../lib/local/http.ts';
import { commandLineUser } from '../../lib/operator/user.ts';

const ARN = 'arn:aws:sts::123456789012:assumed-role/Admin/ada';
const IDENTITY = `<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>${ARN}</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>`;

test.each([
  [200, IDENTITY, ARN],
  [403, '<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>', 'IAM identity unknown'],
])('when STS answers %i, a command says who it is', async (status, body, named) => {
  const sts = createServer((_request, response) => response.writeHead(status).end(body));
  const endpoint = await listen(sts, 0);
  onTestFinished(() => close(sts));
  expect(await commandLineUser({ endpoint })).toContain(named);
});
