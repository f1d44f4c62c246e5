import { userInfo } from 'node:os';
import { type AwsOptions, clientOptions } from '../platform/clients.ts';

/** Who runs this command: the login, and for a deployment the IAM identity whose credentials it uses. */
export async function commandLineUser(aws: AwsOptions): Promise<string> {
  // Only the local stack is reached with credentials of its own.
  const names = [login(), aws.credentials ? undefined : await iamIdentity(aws)].filter(Boolean);
  return names.length > 0 ? `command line (${names.join(', ')})` : 'command line';
}

function login(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

/** Asking takes no permission. If it fails all the same, the line must still be written. */
async function iamIdentity(aws: AwsOptions): Promise<string | undefined> {
  const { GetCallerIdentityCommand, STSClient } = await import('@aws-sdk/client-sts');
  return new STSClient(clientOptions(aws)).send(new GetCallerIdentityCommand({})).then(
    ({ Arn }) => Arn,
    () => 'IAM identity unknown',
  );
}
