import { mkdtempSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type Artifact, isArtifactName, NAME_FORM, parseReference, REFERENCE_FORM } from '../contract/artifacts.ts';
import { formatBytes, LIMITS } from '../contract/limits.ts';
import { quote } from '../contract/text.ts';
import { PermanentError } from './output.ts';
import type { StageTools } from './stage-work.ts';

/** Where a handler's tools get and put things: AWS in a function, and the given values in a test. */
export interface Sources {
  copyRecording(to: string): Promise<void>;
  recordingUrl(): Promise<string>;
  secret(name: string): Promise<string>;
  copyArtifact(artifact: Pick<Artifact, 'operation' | 'name'>, to: string): Promise<void>;
  putArtifact(name: string, content: Uint8Array | string, size: number): Promise<void>;
}

export interface Toolbox {
  readonly tools: StageTools;
  /** The size of each artifact that has been stored, by name. */
  readonly stored: ReadonlyMap<string, number>;
  /** Waits for the artifacts that are on their way. */
  settled(): Promise<unknown>;
  /** Does that, and removes the local files. */
  close(): Promise<void>;
}

interface Job {
  /** The recording's key. */
  readonly key: string;
  /** The start of the path of its temporary folder, which is made on first use. */
  folderPrefix(): string;
  /** What earlier attempts stored. */
  readonly stored?: Readonly<Record<string, number>>;
}

export function openToolbox(sources: Sources, { key, folderPrefix, stored: earlier = {} }: Job): Toolbox {
  const stored = new Map(Object.entries(earlier));
  const names = new Set(stored.keys());
  const copies = new Map<string, Promise<string>>();
  const uploads: Promise<void>[] = [];
  let root: string | undefined;
  let isClosed = false;

  function tempFolder(): string {
    if (isClosed) throw new Error("the stage's attempt is over, and its files are gone");
    root ??= mkdtempSync(folderPrefix());
    return mkdtempSync(join(root, 'files-'));
  }

  async function copyOnce(id: string, name: string, copy: (to: string) => Promise<void>): Promise<string> {
    const start = async (): Promise<string> => {
      const path = join(tempFolder(), name);
      await copy(path);
      return path;
    };
    const copying = copies.get(id) ?? start();
    copies.set(id, copying);
    return copying.catch((error: NodeJS.ErrnoException) => {
      copies.delete(id);
      if (error.code !== 'ENOSPC') throw error;
      throw new PermanentError(`${name} does not fit the temporary folder; raise the service's ephemeralStorage`);
    });
  }

  async function put(name: string, content: Uint8Array | string): Promise<void> {
    if (!isArtifactName(name))
      throw new PermanentError(`an artifact's name has ${NAME_FORM}; ${quote(String(name))} does not`);
    if (!names.has(name) && names.size >= LIMITS.artifacts) {
      throw new PermanentError(`a stage can store ${LIMITS.artifacts} artifacts, and ${name} is one more`);
    }
    names.add(name);
    const size = await sizeOf(content);
    if (size > LIMITS.artifactBytes) {
      throw new PermanentError(`the artifact ${name} is over the limit of ${formatBytes(LIMITS.artifactBytes)}`);
    }
    await sources.putArtifact(name, content, size);
    stored.set(name, size);
  }

  return {
    stored,
    tools: {
      tempFolder,
      // The key is a stranger's text, so only its extension gets into a path that is passed to programs.
      recording: () => copyOnce('', `recording${/\.\w{1,8}$/.exec(key)?.[0] ?? ''}`, sources.copyRecording),
      recordingUrl: sources.recordingUrl,
      secret: sources.secret,
      async artifact(reference) {
        const artifact = parseReference(reference);
        if (!artifact) throw new PermanentError(`${quote(String(reference))} ${REFERENCE_FORM}`);
        return copyOnce(reference, artifact.name, (to) => sources.copyArtifact(artifact, to));
      },
      putArtifact(name, content) {
        const upload = put(name, content);
        uploads.push(upload);
        return upload;
      },
    },

    settled: () => Promise.allSettled(uploads),

    async close() {
      await Promise.allSettled(uploads);
      isClosed = true;
      if (root) await rm(root, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

async function sizeOf(content: Uint8Array | string): Promise<number> {
  if (content instanceof Uint8Array) return content.byteLength;
  const stats = typeof content === 'string' ? await stat(content).catch(() => undefined) : undefined;
  if (stats?.isFile()) return stats.size;
  throw new PermanentError(
    "an artifact is bytes or a file's path, and this is neither; pass text as Buffer.from(text)",
  );
}
