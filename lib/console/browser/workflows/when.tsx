import type { VNode } from 'preact';
import type { Device } from '../../../contract/hand-off.ts';
import { Card } from '../ui/parts.tsx';
import { Conditions, covers, sourcesFor } from './conditions.tsx';
import { Choices, Kept, type Option, Quiet, Text, useEditing } from './controls.tsx';
import { type DraftTrigger, type Path, pathText } from './draft.ts';

const DAYS = ['Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'];
const KINDS = ['person', 'pedestrian', 'car', 'truck', 'cyclist', 'animal'];
const ZONES = Intl.supportedValuesOf('timeZone');

const plainly = (values: readonly string[]): Option[] => [...new Set(values)].map((value) => [value, value]);
const shortDay = (day: string): string => day.trim().slice(0, 3).toLowerCase();

/** `devices` are the cameras that have been heard of. */
export function When({ devices }: { devices: readonly Device[] }): VNode {
  const { draft, set, focus } = useEditing();
  const triggers = draft.triggers?.length ? draft.triggers : [{}];
  function replace(next: DraftTrigger[]): void {
    set(['triggers'], next);
    focus(['triggers', next.length - 1]);
  }
  return (
    <Card title="When">
      {triggers.map((trigger, index) => (
        <div key={index} class="stack part" data-at={pathText(['triggers', index])}>
          {index > 0 && <h3>Or when</h3>}
          {trigger.type === 'manual' ? (
            <p>Someone starts it by hand.</p>
          ) : (
            <Trigger at={['triggers', index]} trigger={trigger} devices={devices} />
          )}
          {triggers.length > 1 && (
            <div>
              <Quiet onPress={() => replace(triggers.toSpliced(index, 1))}>Remove this case</Quiet>
            </div>
          )}
        </div>
      ))}
      <div>
        <Quiet onPress={() => replace([...triggers, {}])}>Add another case</Quiet>
      </div>
    </Card>
  );
}

function Trigger({ at, trigger, devices }: { at: Path; trigger: DraftTrigger; devices: readonly Device[] }): VNode {
  const { catalog, set } = useEditing();
  const list = (key: 'siteIds' | 'groupIds' | 'classifications') => ({
    at: [...at, key],
    chosen: trigger[key]?.map(String) ?? [],
    onChoose: (chosen: string[]) => set([...at, key], chosen.length > 0 ? chosen : undefined),
  });
  const groups = devices.flatMap(({ groupIds = [] }) => groupIds);
  const cameraOf = (key: string): object => trigger.devices?.find((device) => String(device.key) === key) ?? { key };
  return (
    <>
      <Choices
        {...list('siteIds')}
        label="Sites"
        hint="With none ticked, every site."
        other="Another site"
        options={plainly(devices.flatMap(({ siteIds = [] }) => siteIds))}
      />
      <Choices
        at={[...at, 'devices']}
        label="Cameras"
        hint="With none ticked, every camera."
        other="Another camera's key"
        options={devices.flatMap(({ deviceKey, deviceName }): Option[] =>
          deviceKey ? [[deviceKey, deviceName || deviceKey]] : [],
        )}
        chosen={trigger.devices?.map(({ key }) => String(key)) ?? []}
        onChoose={(keys) => set([...at, 'devices'], keys.map(cameraOf))}
      />
      {(groups.length > 0 || trigger.groupIds) && (
        <Choices {...list('groupIds')} label="Camera groups" other="Another group" options={plainly(groups)} />
      )}
      {!trigger.weeklySchedule?.length && <Hours at={at} trigger={trigger} />}
      {(catalog.paths.some((path) => covers(path, 'inputs.classify.details.*.classified')) ||
        trigger.classifications) && (
        <Choices
          {...list('classifications')}
          label="What was seen"
          hint="Any one of these. With none ticked, anything."
          other="Something else"
          options={plainly(KINDS)}
        />
      )}
      <Conditions at={at} sources={sourcesFor(catalog.paths, [])} />
      <Kept at={at} keys={['weeklySchedule', 'sample']} />
    </>
  );
}

function Hours({ at, trigger }: { at: Path; trigger: DraftTrigger }): VNode {
  const { set } = useEditing();
  const { hours, days, timezone } = trigger;
  // A schedule that had no zone was in UTC, and stays so.
  const zone = timezone ?? (hours || days?.length ? undefined : Intl.DateTimeFormat().resolvedOptions().timeZone);
  const schedule = (change: DraftTrigger): void => set(at, { ...trigger, timezone: zone, ...change });
  return (
    <>
      <div class="fields">
        <Text
          at={[...at, 'hours']}
          label="Hours"
          placeholder="all day"
          hint="Such as 22:00-06:00."
          whenDone
          onText={(text) => schedule({ hours: text.trim() || undefined })}
        />
        <Text at={[...at, 'timezone']} label="Time zone" value={zone ?? ''} placeholder="UTC" suggestions={ZONES} />
      </div>
      <Choices
        at={[...at, 'days']}
        label="Days"
        hint="With none ticked, every day. A night belongs to the day on which it starts."
        options={DAYS.map((day) => [shortDay(day), day])}
        chosen={days?.map(shortDay) ?? []}
        onChoose={(chosen) => schedule({ days: chosen })}
      />
    </>
  );
}
