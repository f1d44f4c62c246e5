import { readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describeReference, servingOf } from '../contract/artifacts.ts';
import { MINUTE } from '../contract/duration.ts';
import { isNamed } from '../contract/errors.ts';
import { member } from '../contract/json.ts';
import { quote } from '../contract/text.ts';
import { type ArtifactOwner, artifactObject, type Filing } from '../media/artifacts.ts';
import { lazy } from '../platform/clients.ts';
import { handlerSecretId } from '../platform/layout.ts';
import type { Objects } from '../platform/s3.ts';
import type { SecretReader } from '../platform/secrets.ts';
import { optionalNumber, VARIABLES, variable } from '../platform/variables.ts';
import { PermanentError } from './output.ts';
import type { Sources } from './stage-tools.ts';
import type { WorkflowRun } from './types.ts';

// A handler's tools in a function. Each loads its client on first use, so one that is not used costs nothing.

/** Longer than any `handlerTimeout`. */
const URL_LIFE = 15 * MINUTE;

const files = lazy(async () => (await import('../platform/s3-files.ts')).createFiles({}));
const readers = new Map<string, SecretReader>();

/** A role that cannot list a bucket is denied what is not there. */
const isMissing = (error: unknown): boolean => isNamed(error, 'NoSuchKey', 'AccessDenied');

export function awsSources(objects: Objects, run: WorkflowRun, signal: AbortSignal): Sources {
  const media = (): string => run.storage.uri.replace('s3://', '');
  return {
    secret,
    recordingUrl: () => objects.presign(media(), run.key, URL_LIFE),

    async copyRecording(to) {
      await (await files()).download(media(), run.key, to, signal).catch((error) => {
        throw isMissing(error) ? new Error(`${run.storage.uri} has no readable recording ${quote(run.key)}`) : error;
      });
    },

    async copyArtifact(artifact, to) {
      const key = artifactObject(ownerOf(run), artifact);
      await (await files()).download(variable('documentsBucket'), key, to, signal).catch((error) => {
        if (!isMissing(error)) throw error;
        throw new PermanentError(`this run has no artifact ${describeReference(artifact)}; name its stage in needs`);
      });
    },

    async putArtifact(name, content, size) {
      const key = artifactObject(ownerOf(run), { operation: run.operation, name });
      await (await files()).upload(variable('documentsBucket'), key, { content, size, ...servingOf(name) }, signal);
    },
  };
}

function ownerOf(run: WorkflowRun): ArtifactOwner {
  const filing = member(member(run, 'stagewire'), 'filing') as Filing | undefined;
  if (!filing) throw new PermanentError('this dispatch is from a release without artifacts; retry the stage');
  return { ...filing, tenant: run.user, key: run.key };
}

async function secret(name: string): Promise<string> {
  if (!process.env[VARIABLES.handlerSecrets]?.split(',').includes(name)) {
    throw new PermanentError(`${quote(String(name))} is not one of this service's secrets; add it to that list`);
  }
  const { createSecretReader } = await import('../platform/secrets.ts');
  const read =
    readers.get(name) ??
    createSecretReader(handlerSecretId(variable('secrets'), name), {}, optionalNumber('secretMaxAgeMs'));
  readers.set(name, read);
  const value = await read(name);
  if (value !== undefined) return value;
  throw new Error(`the secret ${name} has no value; run \`stagewire secrets set ${name}\` now that a service names it`);
}

const FOLDER = /^stagewire-work-(\d+)-(\d+)-/;

/** Lambda's temporary folder outlives a crash, so this first removes what an attempt that died has left there. */
export function folderPrefixUntil(deadline: number): string {
  for (const name of readdirSync(tmpdir())) {
    const [, pid, until] = FOLDER.exec(name) ?? [];
    if (!pid || (Number(until) > Date.now() && isRunning(Number(pid)))) continue;
    try {
      rmSync(join(tmpdir(), name), { recursive: true, force: true });
    } catch {
      // On a shared machine it may be another user's.
    }
  }
  return join(tmpdir(), `stagewire-work-${process.pid}-${deadline}-`);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}
