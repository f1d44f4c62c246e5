import type { VNode } from 'preact';
import type { UsageView } from '../../../tenants/routes/tenants.ts';
import { ALL_PROJECTS, coversSeveral, tenantLabel, useShell } from '../frame/shell.ts';
import { readAll } from '../hooks/paged.ts';
import { useResource } from '../hooks/resource.ts';
import { type Filter, Filters, useFilterValues } from '../ui/filters.tsx';
import { Loaded } from '../ui/loaded.tsx';
import { Card, Empty, Some, Table, Title } from '../ui/parts.tsx';
import { Limits } from './limits.tsx';

const MONTH = new Intl.DateTimeFormat(undefined, { month: 'long', year: 'numeric', timeZone: 'UTC' });
const MONTHS_KEPT = 13;

function monthFilter(): Filter {
  const now = new Date();
  const months = Array.from(
    { length: MONTHS_KEPT },
    (_, back) => new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back)),
  );
  const options = months.map((month, back) => [back === 0 ? '' : month.toISOString().slice(0, 7), MONTH.format(month)]);
  return { name: 'month', label: 'Month (UTC)', options: Object.fromEntries(options) };
}

/** A month by organisation, an organisation's by project, and a project's by day. */
export function UsagePage(): VNode {
  const { link, tenant, token } = useShell();
  const { month } = useFilterValues(['month']);
  const usage = useResource<UsageView[]>(month ?? '', ({ get }) =>
    readAll<UsageView>(get, 'usage', 'usage', { query: { month } }),
  );
  const by = !tenant ? 'organisationId' : tenant.projectId === ALL_PROJECTS ? 'projectId' : 'day';
  const title = { organisationId: 'Organisation', projectId: 'Project', day: 'Day' }[by];
  const nameOf = (name: string): VNode | string => {
    const within = { organisationId: tenant?.organisationId ?? name, projectId: tenant ? name : ALL_PROJECTS };
    return by === 'day' ? name : <a href={link('/usage', { month }, within)}>{name}</a>;
  };
  return (
    <div class="stack">
      <div class="stack heading">
        {tenant && token.operator && (
          <a class="back" href={link('/usage', { month }, null)}>
            ← All customers
          </a>
        )}
        <Title>{tenant && coversSeveral(token) ? `Usage of ${tenantLabel(tenant)}` : 'Usage'}</Title>
      </div>
      <Filters
        filters={[monthFilter()]}
        submit="Show usage"
        addressOf={(chosen) => link('/usage', chosen)}
        refresh={usage.reload}
      />
      <Card title="Runs and stages">
        <Loaded from={usage} what="The usage">
          {(days) =>
            days.length === 0 ? (
              <Empty>There were no runs in this month.</Empty>
            ) : (
              <>
                <Some
                  of={[...Map.groupBy(days, (each) => each[by])].sort(([a], [b]) => a.localeCompare(b))}
                  step={50}
                  noun="rows"
                >
                  {(shown) => (
                    <Table kind="usage" columns={[title, 'Runs', 'Stages']}>
                      {shown.map(([name, own]) => (
                        <Row key={name} name={nameOf(name)} days={own} />
                      ))}
                      {shown.length > 1 && <Row name={<b>In all</b>} days={days} />}
                    </Table>
                  )}
                </Some>
                {days.some(({ final }) => !final) && (
                  <p class="muted small">
                    A count with + can still grow: its day, or a run of that day, has not ended.
                  </p>
                )}
              </>
            )
          }
        </Loaded>
      </Card>
      {tenant && coversSeveral(token) && <Limits organisationId={tenant.organisationId} />}
    </div>
  );
}

function Row({ name, days }: { name: VNode | string; days: readonly UsageView[] }): VNode {
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  const stages = Map.groupBy(
    days.flatMap((day) => Object.entries(day.stages)),
    ([operation]) => operation,
  );
  const refused = sum(days.map((day) => day.refused));
  return (
    <tr>
      <td>{name}</td>
      <td class="when">
        {sum(days.map(({ runs }) => runs)).toLocaleString()}
        {days.some(({ final }) => !final) && '+'}
        {refused > 0 && <small>{`${refused.toLocaleString()} refused`}</small>}
      </td>
      <td class="whole">
        {[...stages]
          .map(([operation, counts]) => `${operation} ${sum(counts.map(([, count]) => count)).toLocaleString()}`)
          .join(' · ') || '–'}
      </td>
    </tr>
  );
}
