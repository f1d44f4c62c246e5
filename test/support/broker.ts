import { execFile, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import amqp from 'amqplib';
import { folderWith } from './files.ts';
import { freePorts } from './ports.ts';
import { RABBITMQ } from './tools.ts';
import { until } from './until.ts';

const scripts = join(RABBITMQ, 'lib/rabbitmq/sbin');

export const PASSWORD = 'p@ss/w:rd%41 ₹';

function user(name, configure, read) {
  const salt = Buffer.from('salt');
  const digest = createHash('sha256').update(salt).update(PASSWORD).digest();
  return {
    account: { name, password_hash: Buffer.concat([salt, digest]).toString('base64'), tags: [] },
    permission: { user: name, vhost: '/', configure, write: '.*', read },
  };
}

/** A RabbitMQ of its own on loopback. The account `owner` may do anything, and `forwarder` may only publish. */
export async function startBroker(certificates, overrides = {}) {
  const [port, tlsPort, distributionPort, epmdPort] = await freePorts(4);
  const users = [user('owner', '.*', '.*'), user('forwarder', '^$', '^$')];
  const folder = folderWith({
    'ca.pem': certificates.ca,
    'server.pem': certificates.server.cert,
    'server.key': certificates.server.key,
    plugins: '[rabbitmq_auth_mechanism_ssl].',
    'definitions.json': {
      vhosts: [{ name: '/' }],
      users: users.map(({ account }) => account),
      permissions: users.map(({ permission }) => permission),
    },
  });
  const settings = {
    'listeners.tcp.1': `127.0.0.1:${port}`,
    'listeners.ssl.1': `127.0.0.1:${tlsPort}`,
    'distribution.listener.interface': '127.0.0.1',
    'ssl_options.cacertfile': folder.file('ca.pem'),
    'ssl_options.certfile': folder.file('server.pem'),
    'ssl_options.keyfile': folder.file('server.key'),
    'ssl_options.verify': 'verify_peer',
    'ssl_options.fail_if_no_peer_cert': false,
    'auth_mechanisms.1': 'PLAIN',
    'auth_mechanisms.2': 'EXTERNAL',
    ssl_cert_login_from: 'common_name',
    load_definitions: folder.file('definitions.json'),
    ...overrides,
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key} = ${value}\n`);
  const env = {
    PATH: [scripts, join(RABBITMQ, 'bin'), process.env.PATH].join(delimiter),
    LANG: 'C.UTF-8',
    HOME: folder.path,
    RABBITMQ_CONFIG_FILE: folder.write('rabbitmq.conf', lines.join('')),
    RABBITMQ_ENABLED_PLUGINS_FILE: folder.file('plugins'),
    RABBITMQ_MNESIA_BASE: folder.file('data'),
    RABBITMQ_LOG_BASE: folder.file('logs'),
    RABBITMQ_NODENAME: 'stagewire@localhost',
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CTL_ERL_ARGS: '-kernel inet_dist_use_interface {127,0,0,1}',
    ERL_EPMD_PORT: String(epmdPort),
    ERL_EPMD_ADDRESS: '127.0.0.1',
  };
  // Erlang would start its port mapper as a daemon that outlives the tests.
  const epmd = spawn('epmd', [], { env, stdio: 'ignore' });
  const connect = async () => {
    const login = { hostname: '127.0.0.1', port, username: 'owner', password: PASSWORD };
    return (await amqp.connect(login, { noDelay: true })).on('error', () => undefined);
  };
  let server;
  const signal = (name): void => void process.kill(-server.pid, name);

  const broker = {
    port,
    tlsPort,
    signal,
    control: (...args) => promisify(execFile)(join(scripts, 'rabbitmqctl'), args, { env, cwd: folder.path }),
    /** RabbitMQ 4.2 saves its list of quorum queues a second late. Killed before that, the newest is stuck. */
    saveQueues: () => broker.control('eval', 'ok = dets:sync(ra_directory_reverse).'),
    /** Lends `use` a channel of the account that may do anything. */
    async asOwner(use) {
      const connection = await connect();
      try {
        return await use(await connection.createChannel());
      } finally {
        await connection.close();
      }
    },
    async start() {
      let output = '';
      server = spawn(join(scripts, 'rabbitmq-server'), [], { env, cwd: folder.path, detached: true });
      for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (output += text));
      await until(() => {
        if (server.exitCode !== null) throw new Error(`RabbitMQ did not start: ${output}`);
        return output.includes('completed with');
      }, 150_000);
    },
    async kill() {
      if (server.exitCode !== null || server.signalCode !== null) return;
      signal('SIGKILL');
      await once(server, 'close');
    },
    async stop() {
      await broker.kill();
      epmd.kill();
      folder.remove();
    },
  };
  await broker.start().catch(async (error) => {
    await broker.stop();
    throw error;
  });
  return broker;
}
