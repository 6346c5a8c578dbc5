import type { JSX } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

const THEME = 'diascope.theme';

/** The theme follows the system until this is pressed, and again once it is pressed back. */
export function ThemeButton(): JSX.Element {
  const [chosen, setChosen] = useState(localStorage.getItem(THEME));
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosen ?? 'system';
    if (chosen) localStorage.setItem(THEME, chosen);
    else localStorage.removeItem(THEME);
  }, [chosen]);
  function toggle(): void {
    const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    const next = (chosen ?? system) === 'dark' ? 'light' : 'dark';
    setChosen(next === system ? null : next);
  }
  return (
    <button type="button" class="icon" aria-label="Switch between light and dark" onClick={toggle}>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
      </svg>
    </button>
  );
}
