import { quote } from './text.ts';

/** A file that a stage has stored for a recording. */
export interface Artifact {
  readonly operation: string;
  readonly name: string;
  readonly size: number;
  /** The label of the replay that stored it. */
  readonly replay?: string;
}

const NAME = '[A-Za-z0-9][\\w.-]{0,127}';
const REFERENCE = new RegExp(`^([A-Za-z0-9][\\w-]{0,63})/(${NAME})$`);

export const NAME_FORM = 'up to 128 letters, digits, ".", "-" and "_", starting with a letter or digit';
export const REFERENCE_FORM = 'must be a stage and the name of its artifact, such as thumbnail/frame.jpg';

export function isArtifactName(name: unknown): name is string {
  return typeof name === 'string' && new RegExp(`^${NAME}$`).test(name);
}

/** Reads `operation/name`. */
export function parseReference(text: string): Pick<Artifact, 'operation' | 'name'> | undefined {
  const [, operation, name] = REFERENCE.exec(text) ?? [];
  return operation && name ? { operation, name } : undefined;
}

/** The kinds that a browser shows without running anything. SVG, PDF, XML and HTML can hold scripts. */
const SHOWN_TYPES = new Map(
  Object.entries({
    ...{ jpg: 'image/jpeg', jpeg: 'image/jpeg', png: 'image/png', gif: 'image/gif', webp: 'image/webp' },
    ...{ mp4: 'video/mp4', webm: 'video/webm', mp3: 'audio/mpeg', wav: 'audio/wav' },
    ...{ json: 'application/json', txt: 'text/plain; charset=utf-8', vtt: 'text/vtt; charset=utf-8' },
  }),
);

/** How an artifact is served. Its name decides, and never its content or its writer. */
export function servingOf(name: string): { type: string; disposition: string } {
  const type = SHOWN_TYPES.get(/\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? '');
  return {
    type: type ?? 'application/octet-stream',
    disposition: `${type ? 'inline' : 'attachment'}; filename="${name}"`,
  };
}

export function describeReference({ operation, name }: Pick<Artifact, 'operation' | 'name'>): string {
  return quote(`${operation}/${name}`);
}
