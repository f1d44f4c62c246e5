import type { VNode } from 'preact';
import { pageAt, sectionsFor } from './pages.tsx';
import { coversSeveral, type Shell, tenantLabel } from './shell.ts';

export function Header({ shell, onSignOut }: { shell?: Shell; onSignOut?: () => void }): VNode {
  return (
    <header class="top">
      <a class="brand" href="#/">
        <svg viewBox="0 0 28 20" width="28" height="20" aria-hidden="true">
          <path d="M4 10c10 0 10-6 20-6M4 10c10 0 10 6 20 6" fill="none" stroke="currentColor" stroke-width="1.8" />
          <circle cx="4" cy="10" r="3.5" />
          <circle cx="24" cy="4" r="3.5" />
          <circle cx="24" cy="16" r="3.5" />
        </svg>
        Stagewire
      </a>
      {shell && <Navigation shell={shell} />}
      {shell && <CurrentTenant shell={shell} />}
      {onSignOut && (
        <button id="sign-out" type="button" onClick={onSignOut}>
          Sign out
        </button>
      )}
    </header>
  );
}

function Navigation({ shell }: { shell: Shell }): VNode | null {
  const sections = sectionsFor(shell);
  if (sections.length < 2) return null;
  const current = pageAt(shell)?.page.section;
  return (
    <nav aria-label="Sections">
      {sections.map(({ section, home }) => (
        <a
          key={section}
          href={home === '/overview' ? `#${home}` : shell.link(home)}
          aria-current={section === current ? 'page' : undefined}
        >
          {section}
        </a>
      ))}
    </nav>
  );
}

function CurrentTenant({ shell: { tenant, token, link } }: { shell: Shell }): VNode {
  const label = tenant ? tenantLabel(tenant) : 'All customers';
  return coversSeveral(token) ? (
    <a id="tenant" href={link('/tenant')} title="Choose another">
      {label}
    </a>
  ) : (
    <span id="tenant" class="muted">
      {label}
    </span>
  );
}
