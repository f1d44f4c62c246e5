import type { VNode } from 'preact';
import type { Param } from '../../../config/config.ts';
import { useShell } from '../frame/shell.ts';
import { Card } from '../ui/parts.tsx';
import { Conditions, sourcesFor } from './conditions.tsx';
import { Check, Choices, Kept, type Option, Quiet, Select, Text, useEditing } from './controls.tsx';
import {
  type DraftNeed,
  type DraftStage,
  freeName,
  isOn,
  needsOf,
  type Path,
  pathText,
  valueAt,
  withOperation,
  withValue,
} from './draft.ts';
import { readOperand } from './operands.ts';

const OWN = 'x-*';

/** For each step that can have a destination, whether it has. */
export type Addresses = ReadonlyMap<string, boolean>;

export function Steps({ addresses }: { addresses?: Addresses }): VNode {
  const { draft, catalog, set, focus } = useEditing();
  const stages = draft.stages ?? [];
  const taken = stages.map(({ operation }) => operation);
  const next = catalog.ownStages
    ? freeName('x-step', taken)
    : catalog.operations.find(({ operation }) => !taken.includes(operation))?.operation;
  function add(): void {
    const after = stages.length > 0 && { dispatch: 'conditional', needs: [{ operation: taken.at(-1) }] };
    set(['stages', stages.length], { operation: next, ...after });
    focus(['stages', stages.length]);
  }
  return (
    <Card title="Then">
      {stages.length === 0 && <p class="muted">A step calls one of your systems, or a service that is offered here.</p>}
      {stages.map((stage, index) => (
        <Step key={index} index={index} stage={stage} addresses={addresses} />
      ))}
      <div data-at="stages.add">
        {next && (
          <button type="button" onClick={add}>
            Add a step
          </button>
        )}
      </div>
    </Card>
  );
}

function Step({ index, stage, addresses }: { index: number; stage: DraftStage; addresses?: Addresses }): VNode {
  const { draft, catalog, change, set, focus } = useEditing();
  const at = ['stages', index];
  const operation = String(stage.operation);
  const others = (draft.stages ?? []).filter((each) => each !== stage).map((each) => String(each.operation));
  const offered = catalog.operations.find((each) => each.operation === operation);
  const own = !offered && operation.startsWith('x-') ? catalog.ownStages : undefined;
  const kinds: Option[] = [
    ...(catalog.ownStages ? [[OWN, 'Call a system of my own'] as const] : []),
    ...catalog.operations.map((each): Option => [each.operation, each.operation]),
  ];
  function pick(kind: string): void {
    const renamed = withOperation(draft, index, kind === OWN ? freeName('x-step', others) : kind);
    change(() => ['params', 'fields'].reduce((next, key) => withValue(next, [...at, key], undefined), renamed));
  }
  const rename = (name: string): void =>
    change((now) => withOperation(now, index, `x-${name.trim().replace(/^x-/, '').replace(/\s+/g, '-')}`));
  function remove(): void {
    set(at, undefined);
    focus(['stages', 'add']);
  }
  return (
    <section
      id={`stage-${operation}`}
      class="stack part"
      aria-label={`Step ${index + 1}`}
      data-at={pathText(at)}
      tabIndex={-1}
    >
      <h3>{`Step ${index + 1}`}</h3>
      <div class="fields">
        <Select
          at={[...at, own ? 'kind' : 'operation']}
          label="What it does"
          hint={offered?.description}
          options={kinds}
          value={own ? OWN : operation}
          onPick={pick}
        />
        {own && (
          <Text
            at={[...at, 'operation']}
            label="Name of the step"
            hint="Such as plate. Letters, digits and dashes."
            value={operation.slice(2)}
            whenDone
            onText={rename}
          />
        )}
        {(offered ?? own)?.params.map((param) => (
          <Parameter key={param.name} at={[...at, 'params', param.name]} param={param} />
        ))}
      </div>
      {(own || addresses?.has(operation)) && <Address operation={operation} isSet={addresses?.get(operation)} />}
      <Needs at={at} stage={stage} others={others} />
      {own && <Fields at={at} stage={stage} others={others.slice(0, index)} />}
      <details>
        <summary>Time limits</summary>
        <div class="fields">
          <Text
            at={[...at, 'timeout']}
            label="Give up after"
            placeholder={(offered ?? own)?.maxTimeout}
            hint="Such as 30s or 15m."
            whenDone
          />
          <Text at={[...at, 'cooldown']} label="For each camera, at most once in" hint="Such as 5m." whenDone />
        </div>
      </details>
      {stage.enabled !== undefined && (
        <Check label="This step is on" checked={isOn(stage.enabled)} onCheck={(on) => set([...at, 'enabled'], on)} />
      )}
      <Kept at={at} keys={['name', 'description', 'sequential', ...(own?.params.length === 0 ? ['params'] : [])]} />
      <div>
        <Quiet onPress={remove}>{`Remove step ${index + 1}`}</Quiet>
      </div>
    </section>
  );
}

function Address({ operation, isSet }: { operation: string; isSet?: boolean }): VNode {
  const { link } = useShell();
  if (isSet === undefined)
    return <p class="small muted">Once this is saved, give the step its address under Destinations.</p>;
  return (
    <p class="small">
      {!isSet && 'It has no address yet, so it is skipped. '}
      <a href={link(`/destinations/${operation}`)}>
        {isSet ? `See where ${operation} goes` : `Set where ${operation} goes`}
      </a>
    </p>
  );
}

function Parameter({ at, param }: { at: Path; param: Param }): VNode {
  const { draft, set } = useEditing();
  const { name, type, required, default: given, options = [] } = param;
  const label = `${param.label || name}${required && given === undefined ? ' (required)' : ''}`;
  const value = valueAt(draft, at);
  const unset: Option = [
    '',
    given === undefined ? 'Not set' : `As usual (${given === true ? 'yes' : given === false ? 'no' : given})`,
  ];
  if (type === 'select')
    return <Select at={at} label={label} options={[unset, ...options.map((each): Option => [each, each])]} />;
  if (type === 'boolean') {
    const answers: Option[] = [unset, ['true', 'Yes'], ['false', 'No']];
    return (
      <Select
        at={at}
        label={label}
        options={answers}
        value={value === undefined ? '' : String(isOn(value))}
        onPick={(picked) => set(at, picked ? picked === 'true' : undefined)}
      />
    );
  }
  const asNumber = (text: string): void => set(at, readOperand('gt', text));
  return (
    <Text at={at} label={label} placeholder={given?.toString()} onText={type === 'number' ? asNumber : undefined} />
  );
}

interface PartProps {
  readonly at: Path;
  readonly stage: DraftStage;
  /** The operations of the other steps. */
  readonly others: readonly string[];
}

function Needs({ at, stage, others }: PartProps): VNode {
  const { catalog, set, focus } = useEditing();
  const needs = needsOf(stage);
  const moments = others.flatMap((other): Option[] => [
    [other, `After ${other} has answered`],
    [`${other} failed`, `If ${other} fails`],
    [`${other} skipped`, `If ${other} is skipped`],
  ]);
  function store(next: DraftNeed[]): void {
    const isEmpty =
      next.length <= 1 &&
      !next.some(({ operation, condition, conditions }) => operation || condition || conditions?.length);
    set(at, { ...stage, dispatch: isEmpty ? undefined : 'conditional', needs: isEmpty ? undefined : next });
  }
  function add(): void {
    store([...needs, { operation: others[0] }]);
    focus([...at, 'needs', needs.length]);
  }
  function remove(index: number): void {
    store(needs.toSpliced(index, 1));
    focus([...at, 'needs', 0]);
  }
  return (
    <>
      {needs.length > 1 && (
        <Select
          at={[...at, 'needsMode']}
          label="It waits for"
          options={[
            ['any', 'Any one of the following'],
            ['all', 'All of the following'],
          ]}
        />
      )}
      {(needs.length > 0 ? needs : [{}]).map((need, index) => {
        const edit = (change: DraftNeed): void => store(needs.toSpliced(index, 1, { ...need, ...change }));
        const awaitedFirst = others.toSorted((a, b) => Number(b === need.operation) - Number(a === need.operation));
        return (
          <div key={index} class="stack" data-at={pathText([...at, 'needs', index])}>
            <Select
              at={[...at, 'needs', index, 'operation']}
              label="Starts"
              options={[['', 'At once'], ...moments]}
              value={[need.operation, need.outcome].filter(Boolean).join(' ')}
              onPick={(moment) => edit({ operation: moment.split(' ')[0] || undefined, outcome: moment.split(' ')[1] })}
            />
            {(needs.length > 0 || !stage.needs?.length) && (
              <Conditions
                at={[...at, 'needs', index]}
                sources={sourcesFor(catalog.paths, awaitedFirst)}
                onList={(conditions) => edit({ condition: undefined, conditions })}
              />
            )}
            {needs.length > 1 && (
              <div>
                <Quiet onPress={() => remove(index)}>Stop waiting for this</Quiet>
              </div>
            )}
          </div>
        );
      })}
      {needs.length > 0 && others.length > needs.length && (
        <div>
          <Quiet onPress={add}>Wait for another step too</Quiet>
        </div>
      )}
    </>
  );
}

function Fields({ at, stage, others }: PartProps): VNode | null {
  const { catalog, set } = useEditing();
  const fields = Object.entries(stage.fields ?? {});
  const always = catalog.ownStages?.fields ?? [];
  const options = sourcesFor(catalog.paths, others).filter(
    ([path]) => /^results\b/.test(path) || catalog.paths.includes(path),
  );
  function choose(paths: string[]): void {
    const kept = fields.filter(([, { path }]) => paths.includes(path));
    for (const path of paths.filter((path) => !fields.some(([, field]) => field.path === path))) {
      const name = path.replace(/^(results|inputs)\.(x-)?/, '').replace(/\W+/g, '_');
      kept.push([freeName(name, [...always, ...kept.map(([each]) => each)]), { path }]);
    }
    set([...at, 'fields'], kept.length > 0 ? Object.fromEntries(kept) : undefined);
  }
  const sent = [...always, ...fields.map(([name]) => name)];
  const hint = `Your system gets the camera${catalog.ownStages?.video ? ', a link to the video' : ''} and the recording's name${sent.length > 0 ? `, and as data: ${sent.join(', ')}` : ''}.`;
  return (
    <Choices
      at={[...at, 'fields']}
      label="Also send"
      hint={hint}
      options={options}
      chosen={fields.map(([, { path }]) => path)}
      onChoose={choose}
    />
  );
}
