import { rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Config } from '../config/config.ts';
import type { LoadedConfig } from '../config/load.ts';
import { secretNames } from '../destinations/providers/index.ts';
import { handlerSecretId } from '../platform/layout.ts';
import { handlerSecretsIn } from '../platform/outputs.ts';
import { type LocalCloud, startCloud } from './cloud.ts';
import { pathsIn, writeStackFile } from './data-dir.ts';
import { type Deployment, readDeployment } from './deployment.ts';
import type { Interference } from './endpoint.ts';
import type { FunctionEvents } from './functions.ts';
import { type Backing, startGateway } from './gateway.ts';
import { createIamCheck, type Denial, describeDenial } from './iam.ts';
import { type LikeAws, mannerOf, type Pace } from './manner.ts';
import { provision } from './provision.ts';
import { checkQuotas } from './quotas.ts';
import { isTrespass } from './roles.ts';
import { type Runner, startRunner } from './runner.ts';
import { secretsFromEnvironment } from './secrets.ts';
import { type Assembly, synthesize } from './synth.ts';

export interface LocalStackOptions {
  readonly dataDir: string;
  /** The API's port; 0 picks one. */
  readonly port: number;
  readonly events: FunctionEvents;
  /** Where secrets are read from, before `.env`. @default process.env */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** @default - one instance of each function, and short waits */
  readonly likeAws?: LikeAws;
  readonly pace?: Partial<Pace>;
  readonly inMemory?: boolean;
  /**
   * Refuses the calls that a function's role does not allow, as AWS would, and is told of each.
   * @default - such a call passes, with a warning in its function's log
   */
  readonly onDenied?: (denial: Denial) => void;
  /** @default - the `Stagewire` construct with its defaults */
  readonly synthesize?: (config: Config, outdir: string) => Promise<Assembly>;
}

export interface LocalStack {
  readonly apiUrl: string;
  readonly cloud: LocalCloud;
  /** Synthesizes a configuration and runs it in place of the last. If synth fails, the last keeps running. */
  deploy(loaded: LoadedConfig): Promise<Live>;
  stop(): Promise<void>;
}

export interface Live extends Runner {
  readonly deployment: Deployment;
}

/** Starts the emulators and the API's port. Nothing runs on them until `deploy`. */
export async function startLocalStack(options: LocalStackOptions): Promise<LocalStack> {
  const dataDir = resolve(options.dataDir);
  const manner = mannerOf(options.likeAws, options.pace);
  const cloud = await startCloud(dataDir, { inMemory: options.inMemory, indexLagMs: manner.indexLagMs });
  let ready = Promise.withResolvers<Live>();
  let live: Live | undefined;
  const backing = async (): Promise<Backing> => {
    const { deployment, functions } = await ready.promise;
    return { routes: deployment.routes, functions, decodesSlashes: manner.likeAws !== undefined };
  };
  const gateway = await startGateway(options.port, backing).catch(async (error) => {
    await cloud.stop();
    throw error;
  });
  const assemblies = pathsIn(dataDir).assembly;
  rmSync(assemblies, { recursive: true, force: true });
  let generation = 0;
  let ownQueues: readonly string[] = [];
  let checkIam: ReturnType<typeof createIamCheck> | undefined;
  cloud.endpoint.intercept((call) => {
    if (isTrespass(call, ownQueues))
      return { refuse: { name: 'AccessDenied', message: "the queue is the deployment's own", status: 403 } };
    const denial = checkIam?.(call);
    return denial && handleDenial(denial, options);
  });

  return {
    apiUrl: gateway.url,
    cloud,

    async deploy({ config, literalSecrets, files }) {
      // The running functions still load chunks from their own assembly, so the next goes beside it.
      const assembly = await (options.synthesize ?? synthesize)(config, join(assemblies, String(1 - generation)));
      const deployment = readDeployment(assembly, { endpoint: cloud.endpoint.url, apiUrl: gateway.url });
      if (manner.likeAws) checkQuotas(deployment, manner.likeAws.accountConcurrency);
      const nextCheck = createIamCheck(deployment);
      await provision(deployment, cloud.endpoint.url);
      for (const { Name, GenerateSecretString } of deployment.resources.map(({ properties }) => properties)) {
        if (GenerateSecretString) cloud.secrets.generate(Name, GenerateSecretString.GenerateStringKey);
      }
      if (live) {
        ready = Promise.withResolvers();
        await live.stop();
      }
      generation = 1 - generation;
      checkIam = nextCheck;
      ownQueues = deployment.resources.flatMap(({ properties }) => properties.QueueName ?? []);
      const envFiles = ['.env', ...files.map((file) => join(dirname(file), '.env'))];
      const supply = (secretId: string, names: string[]): void =>
        cloud.secrets.supply(secretId, () =>
          secretsFromEnvironment(names, options.env ?? process.env, envFiles, literalSecrets),
        );
      const { SecretsSecret } = deployment.outputs;
      supply(SecretsSecret, config.destinations.flatMap(secretNames));
      for (const name of handlerSecretsIn(deployment.outputs)) supply(handlerSecretId(SecretsSecret, name), [name]);
      live = {
        deployment,
        ...(await startRunner(cloud, deployment, manner, options.events)),
      };
      writeStackFile(dataDir, cloud.endpoint.url, deployment.outputs);
      ready.resolve(live);
      return live;
    },

    async stop() {
      await gateway.stop();
      await live?.stop();
      await cloud.stop();
    },
  };
}

function handleDenial(denial: Denial, { onDenied, events }: LocalStackOptions): Interference | undefined {
  const message = describeDenial(denial);
  if (!onDenied) {
    events.log(denial.function, JSON.stringify({ level: 'WARN', message: `AWS would refuse this call: ${message}` }));
    return undefined;
  }
  onDenied(denial);
  const name = /^(s3|sqs|sts):/.test(denial.action) ? 'AccessDenied' : 'AccessDeniedException';
  return { refuse: { name, message, status: 403 } };
}
