import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { afterAll, beforeAll } from 'vitest';
import { localAws } from '../../lib/local/identity.ts';
import { makeCertificates } from '../support/certificates.ts';
import { startNode } from '../support/cli.ts';
import { clientFor } from '../support/client.ts';
import { folderWith, ROOT } from '../support/files.ts';
import { USER_ENV } from '../support/install.ts';
import { freePorts } from '../support/ports.ts';
import { startReceiver } from '../support/receiver.ts';
import { MINISTACK } from '../support/tools.ts';
import { until } from '../support/until.ts';

export const LONG = 600_000;

/** What a deployed forwarder needs to reach the test's own webhook, once the secret `CA` is set. */
export const TRUSTED = { caFromEnv: 'CA', allowPrivateNetwork: true };

/** A MiniStack of its own for one file of tests, and a webhook that speaks HTTPS. Both are on loopback. */
export function useMiniStack(respond?) {
  const folder = folderWith();
  let server;
  const rig = { folder, aws: undefined, env: undefined, receiver: undefined, ca: undefined, deploy };

  beforeAll(async () => {
    const [port] = await freePorts(1);
    rig.aws = localAws(`http://127.0.0.1:${port}`, 'test');
    rig.env = { ...USER_ENV, AWS_ENDPOINT_URL: rig.aws.endpoint, AWS_ENDPOINT_URL_S3: rig.aws.endpoint };
    const env = {
      ...{ PATH: USER_ENV.PATH, HOME: folder.path, TMPDIR: folder.path, AWS_EC2_METADATA_DISABLED: 'true' },
      // Otherwise it listens on every interface, and on further ports.
      ...{ BIND_HOST: '127.0.0.1', MINISTACK_HOST: '127.0.0.1', GATEWAY_PORT: String(port) },
      ...{ IOT_MTLS_ENABLED: '0', SFTP_ENABLED: '0' },
    };
    // In a group of its own, which also holds the functions' processes.
    const stdio = process.env.STAGEWIRE_DEBUG ? 'inherit' : 'ignore';
    server = spawn(join(MINISTACK, 'bin/ministack'), [], { env, stdio, detached: true });
    await until(() => fetch(`${rig.aws.endpoint}/_ministack/health`).catch(() => false));
    const certificates = await makeCertificates();
    rig.ca = certificates.ca;
    rig.receiver = await startReceiver(respond, certificates.server);
  });

  afterAll(async () => {
    await rig.receiver?.stop();
    if (server?.exitCode === null) {
      process.kill(-server.pid, 'SIGKILL');
      await once(server, 'exit');
    }
    folder.remove();
  }, LONG);

  /** Runs `cdk bootstrap` and `cdk deploy` in a project. Gives a client of the deployment, and what was printed. */
  async function deploy(cwd, ...args) {
    const env = { ...rig.env, LOCALSTACK_ENDPOINT: rig.aws.endpoint };
    const { code, stderr } = await startNode([join(ROOT, 'scripts/deploy-to-emulator.ts'), ...args], { cwd, env })
      .finished;
    if (code !== 0) throw new Error(stderr);
    const [, StackName, ApiUrl] = /--stack (\S+) --api-url (\S+)/.exec(stderr);
    const { Stacks } = await new CloudFormationClient(rig.aws).send(new DescribeStacksCommand({ StackName }));
    const outputs = Object.fromEntries(Stacks[0].Outputs.map(({ OutputKey, OutputValue }) => [OutputKey, OutputValue]));
    return { ...(await clientFor({ ...outputs, ApiUrl }, rig.aws.endpoint)), printed: stderr };
  }

  return rig;
}
