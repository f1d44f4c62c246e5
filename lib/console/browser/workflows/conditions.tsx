import type { VNode } from 'preact';
import { type Option, Quiet, Select, Text, useEditing } from './controls.tsx';
import { type DraftCondition, type Path, pathText, valueAt } from './draft.ts';
import { readOperand, showOperand } from './operands.ts';

const COMPARISONS: readonly Option[] = [
  ['eq', 'is'],
  ['ne', 'is not'],
  ['in', 'is one of'],
  ['contains', 'contains'],
  ['gt', 'is more than'],
  ['gte', 'is at least'],
  ['lt', 'is less than'],
  ['lte', 'is at most'],
  ['exists', 'is there'],
  ['matches', 'fits the pattern'],
];
const MODES: readonly Option[] = [
  ['all', 'All of these'],
  ['any', 'Any one of these'],
];
const NAMED_PATHS: readonly Option[] = [
  ['inputs.classify.properties', 'The kinds of thing seen'],
  ['inputs.classify.objectCount', 'The number of objects seen'],
  ['inputs.classify.details', 'The objects seen'],
  ['inputs.classify', 'All that was seen'],
  ['device.deviceName', "The camera's name"],
  ['key', "The recording's file name"],
];

export function covers(root: string, path: string): boolean {
  return `${path}.`.startsWith(`${root}.`);
}

/** What the tenant may read, in words: the open paths, and the answers of `steps`. */
export function sourcesFor(paths: readonly string[], steps: readonly string[]): Option[] {
  const answers = steps.flatMap((step) => {
    const root = `results.${step}`;
    return step.startsWith('x-') || paths.some((path) => covers(path, root))
      ? root
      : paths.filter((path) => covers(root, path));
  });
  const inputs = paths.filter((path) => !covers('results', path));
  return [
    ...answers.map((path): Option => {
      const [, step, ...field] = path.split('.');
      return [path, `The answer of ${step}${field.length > 0 ? `: ${field.join('.')}` : ''}`];
    }),
    ...NAMED_PATHS.filter(([path]) => [...paths, 'device', 'key'].some((root) => covers(root, path))),
    ...inputs.filter((path) => !NAMED_PATHS.some(([named]) => named === path)).map((path): Option => [path, path]),
  ];
}

interface ListProps {
  /** What holds `conditions`. */
  readonly at: Path;
  /** Missing inside an anyMatch, where paths start at the object. */
  readonly sources?: readonly Option[];
  readonly modeKey?: string;
  /** In place of setting the list at its place. */
  onList?(conditions: DraftCondition[]): void;
}

export function Conditions({ at, sources, modeKey = 'conditionMode', onList }: ListProps): VNode {
  const { draft, set, focus } = useEditing();
  const only = valueAt(draft, [...at, 'condition']) as DraftCondition | undefined;
  const list = only ? [only] : ((valueAt(draft, [...at, 'conditions']) ?? []) as DraftCondition[]);
  const setList = onList ?? ((next: DraftCondition[]) => set([...at, 'conditions'], next));
  function add(): void {
    setList([...list, { path: sources?.[0]?.[0] ?? 'classified', op: 'eq' }]);
    focus([...at, 'conditions', list.length]);
  }
  function remove(index: number): void {
    setList(list.toSpliced(index, 1));
    focus([...at, 'add']);
  }
  return (
    <div class="stack conditions">
      {list.length > 1 && <Select at={[...at, modeKey]} label="Only if" options={MODES} />}
      {list.map((condition, index) => (
        <Row
          key={index}
          at={only ? [...at, 'condition'] : [...at, 'conditions', index]}
          condition={condition}
          sources={sources}
          onRemove={() => remove(index)}
        />
      ))}
      <div data-at={pathText([...at, 'add'])}>
        <Quiet onPress={add}>{sources ? 'Add a condition' : 'Add a condition on that object'}</Quiet>
      </div>
    </div>
  );
}

function Row({
  at,
  condition,
  sources,
  onRemove,
}: Pick<ListProps, 'at' | 'sources'> & { condition: DraftCondition; onRemove(): void }): VNode {
  const { set } = useEditing();
  const { path = '', op, value, match } = condition;
  const isGroup = op === 'all' || op === 'any';
  const [root = path] = (sources ?? [])
    .map(([each]) => each)
    .filter((each) => covers(each, path))
    .sort((a, b) => b.length - a.length);
  const text = showOperand(op, value);
  function compareBy(next: string): void {
    const operand =
      next === 'anyMatch'
        ? { value: undefined, match: match ?? { conditions: [{ path: 'classified', op: 'eq' }] } }
        : { value: readOperand(next, text), match: undefined };
    set(at, { ...condition, op: next, ...operand });
  }
  return (
    <div class="condition stack" data-at={pathText(at)}>
      {isGroup ? (
        <Conditions at={at} sources={sources} modeKey="op" />
      ) : (
        <div class="fields">
          {sources && (
            <Select
              at={[...at, 'source']}
              label="Look at"
              options={sources}
              value={root}
              onPick={(picked) => set([...at, 'path'], picked)}
            />
          )}
          <Text
            at={[...at, 'path']}
            label="Its field"
            placeholder={sources && 'all of it'}
            value={sources ? path.slice(root.length + 1) : path}
            whenDone
            onText={(field) => set([...at, 'path'], [sources && root, field.trim()].filter(Boolean).join('.'))}
          />
          <Select
            at={[...at, 'op']}
            label="Test"
            options={sources ? [...COMPARISONS, ['anyMatch', 'has one object where']] : COMPARISONS}
            onPick={compareBy}
          />
          {op !== 'exists' && op !== 'anyMatch' && (
            <Text
              at={[...at, 'value']}
              label="Value"
              placeholder={op === 'in' ? 'car, bus' : undefined}
              value={text}
              onText={(typed) => set([...at, 'value'], readOperand(op, typed))}
            />
          )}
        </div>
      )}
      {op === 'anyMatch' && <Conditions at={[...at, 'match']} />}
      <div>
        <Quiet onPress={onRemove}>{isGroup ? 'Remove this group' : 'Remove this condition'}</Quiet>
      </div>
    </div>
  );
}
