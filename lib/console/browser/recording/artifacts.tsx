import type { VNode } from 'preact';
import { type Artifact, servingOf } from '../../../contract/artifacts.ts';
import { formatBytes } from '../../../contract/limits.ts';
import type { Api } from '../api.ts';
import { useShell } from '../frame/shell.ts';
import { useResource } from '../hooks/resource.ts';
import { Button } from '../ui/button.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Some } from '../ui/parts.tsx';
import type { Recording } from './media.ts';

interface Props {
  readonly recording: Recording;
  readonly artifact: Artifact;
}

export function Artifacts({ recording, artifacts }: { recording: Recording; artifacts: readonly Artifact[] }): VNode {
  const { can, api } = useShell();
  const open = async (artifact: Artifact): Promise<void> =>
    void window.open(await urlOf(api, { recording, artifact }), '_blank', 'noopener');
  return (
    <>
      <h3>
        Artifacts<span class="count">{artifacts.length}</span>
      </h3>
      <Some of={artifacts} step={6} noun="artifacts">
        {(shown) =>
          shown.map((artifact) => (
            <div key={labelOf(artifact)} class="artifact stack">
              <div class="actions">
                <span class="grow">
                  {labelOf(artifact)} <span class="muted">{formatBytes(artifact.size)}</span>
                </span>
                {can('media.read') && (
                  <Button id={`open-${labelOf(artifact)}`} onPress={() => open(artifact)}>
                    Open
                  </Button>
                )}
              </div>
              {can('media.read') && servingOf(artifact.name).type.startsWith('image/') && (
                <Picture recording={recording} artifact={artifact} />
              )}
            </div>
          ))
        }
      </Some>
    </>
  );
}

function Picture(props: Props): VNode {
  const label = labelOf(props.artifact);
  const url = useResource<string>(`${props.recording.key} ${label} ${props.artifact.size}`, ({ get }) =>
    urlOf(get, props),
  );
  return (
    <Loaded from={url} what="The picture">
      {(src) => <img src={src} alt={label} />}
    </Loaded>
  );
}

function labelOf({ operation, name, replay }: Artifact): string {
  return `${operation}/${name}${replay === undefined ? '' : ` (replay ${replay})`}`;
}

async function urlOf(get: Api, { recording: { key, tenant }, artifact }: Props): Promise<string> {
  const query = { key, artifact: `${artifact.operation}/${artifact.name}`, replay: artifact.replay };
  return (await get<{ signedUrl: string }>('media/url', { query, ...(tenant && { tenant }) })).signedUrl;
}
