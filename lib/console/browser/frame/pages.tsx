import { Fragment, type VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Scope } from '../../../contract/scopes.ts';
import { DeliveryLog } from '../deliveries/log.tsx';
import { DeliveryPage } from '../deliveries/page.tsx';
import { Overview } from '../destinations/overview.tsx';
import { Portal } from '../destinations/portal.tsx';
import { MarkerSearch } from '../recording/marker-search.tsx';
import { RecordingPage } from '../recording/page.tsx';
import { RunList } from '../runs/list.tsx';
import { RunPage } from '../runs/page.tsx';
import { Title } from '../ui/parts.tsx';
import { UsagePage } from '../usage/page.tsx';
import { WorkflowList } from '../workflows/list.tsx';
import { WorkflowPage } from '../workflows/page.tsx';
import { scrollAt } from './address.ts';
import { ALL_PROJECTS, coversSeveral, type Shell, useShell } from './shell.ts';
import { TenantPicker } from './tenant-picker.tsx';

interface Page {
  readonly pattern: RegExp;
  /** Its entry in the navigation, and where that leads if it is the section's first page. */
  readonly section?: string;
  readonly home?: string;
  /** The token needs one of these. */
  readonly scopes: readonly (Scope | 'operator')[];
  /** What a token that covers several tenants has to choose first. */
  readonly needs?: 'tenant' | 'project';
  /** It gets what its pattern captured. */
  draw(...names: string[]): VNode;
}

const READ = ['workflow-runs.read'] as const;
const WORKFLOWS = { section: 'Workflows', scopes: ['workflows.read'], needs: 'tenant' } as const;

const PAGES: readonly Page[] = [
  { pattern: /^\/overview$/, section: 'Overview', home: '/overview', scopes: ['operator'], draw: () => <Overview /> },
  { pattern: /^\/runs$/, section: 'Runs', home: '/runs', scopes: READ, needs: 'tenant', draw: () => <RunList /> },
  { pattern: /^\/runs\/(\w+)$/, section: 'Runs', scopes: READ, needs: 'tenant', draw: (id) => <RunPage runId={id} /> },
  {
    pattern: /^\/markers$/,
    section: 'Markers',
    home: '/markers',
    scopes: READ,
    needs: 'project',
    draw: () => <MarkerSearch />,
  },
  {
    pattern: /^\/destinations$/,
    section: 'Destinations',
    home: '/destinations',
    scopes: ['destinations.read'],
    needs: 'tenant',
    draw: () => <Portal />,
  },
  {
    pattern: /^\/destinations\/([\w.-]+)$/,
    section: 'Destinations',
    scopes: ['destinations.read'],
    draw: (name) => <Portal name={name} />,
  },
  {
    pattern: /^\/destinations\/([\w.-]+)\/deliveries$/,
    section: 'Destinations',
    scopes: ['destinations.read'],
    draw: (name) => <DeliveryLog name={name} />,
  },
  {
    pattern: /^\/destinations\/([\w.-]+)\/deliveries\/(\w+)$/,
    section: 'Destinations',
    scopes: ['destinations.manage'],
    draw: (name, runId) => <DeliveryPage name={name} runId={runId} />,
  },
  { pattern: /^\/workflows$/, ...WORKFLOWS, home: '/workflows', draw: () => <WorkflowList /> },
  { pattern: /^\/workflows\/([\w-]+)$/, ...WORKFLOWS, draw: (key) => <WorkflowPage workflowKey={key} /> },
  { pattern: /^\/new-workflow$/, ...WORKFLOWS, draw: () => <WorkflowPage /> },
  { pattern: /^\/usage$/, section: 'Usage', home: '/usage', scopes: READ, draw: () => <UsagePage /> },
  { pattern: /^\/recording$/, scopes: [...READ, 'media.read'], needs: 'project', draw: () => <RecordingPage /> },
];

function isOpenTo({ token, can }: Shell, { scopes }: Page): boolean {
  return scopes.some((scope) => (scope === 'operator' ? token.operator : can(scope)));
}

export function sectionsFor(shell: Shell): { section: string; home: string }[] {
  return PAGES.filter((page) => isOpenTo(shell, page)).flatMap(({ section, home }) =>
    section && home ? [{ section, home }] : [],
  );
}

/** `#/` is the first page that the token may see. With a query it is the runs, as links to a filtered list have it. */
function pathOf(shell: Shell): string {
  const { path, query } = shell.address;
  if (path !== '/') return path;
  if (query.size > 0 && shell.can('workflow-runs.read')) return '/runs';
  return sectionsFor(shell)[0]?.home ?? (shell.can('media.read') ? '/recording' : '/runs');
}

export function pageAt(shell: Shell): { page: Page; names: string[] } | undefined {
  const path = pathOf(shell);
  const page = PAGES.find(({ pattern }) => pattern.test(path));
  return page && { page, names: page.pattern.exec(path)?.slice(1) ?? [] };
}

export function CurrentPage(): VNode {
  const shell = useShell();
  const { address, tenant } = shell;
  const identity = JSON.stringify([pathOf(shell), tenant]);
  const cameFrom = useRef('');
  useLayoutEffect(() => {
    // Back on a list, the keyboard goes on from the row that was opened.
    const links = document.querySelectorAll<HTMLAnchorElement>('main table a');
    const opened = [...links].find(({ hash }) => hash === cameFrom.current);
    (opened ?? document.querySelector('h1'))?.focus({ preventScroll: true });
    scrollTo(0, scrollAt(address));
  }, [identity]);
  useLayoutEffect(() => {
    cameFrom.current = address.hash;
  });
  return <Fragment key={identity}>{contentOf(shell)}</Fragment>;
}

function contentOf(shell: Shell): VNode {
  const { address, tenant, token } = shell;
  if (address.path === '/tenant' && coversSeveral(token)) return <TenantPicker path="/" />;
  const found = pageAt(shell);
  if (!found) return <DeadEnd title="There is no such page">Check the address.</DeadEnd>;
  const { page, names } = found;
  if (!isOpenTo(shell, page)) {
    const wanted = page.scopes.includes('operator') ? "an operator's token" : `the scope ${page.scopes.join(' or ')}`;
    const has = token.scopes.join(', ');
    return <DeadEnd title="This token cannot open this page">{`It needs ${wanted}. This one has ${has}.`}</DeadEnd>;
  }
  const lacksProject = page.needs === 'project' && tenant?.projectId === ALL_PROJECTS;
  if (page.needs && (!tenant || lacksProject))
    return <TenantPicker path={pathOf(shell)} needsProject={page.needs === 'project'} />;
  return page.draw(...names);
}

function DeadEnd({ title, children }: { title: string; children: string }): VNode {
  const [first] = sectionsFor(useShell());
  return (
    <div class="card stack narrow">
      <Title>{title}</Title>
      <p>{children}</p>
      {first && <a href="#/">Go to {first.section}</a>}
    </div>
  );
}
