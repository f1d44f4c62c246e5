import { h, render } from 'preact';
import { App } from './frame/app.tsx';

history.scrollRestoration = 'manual';
render(h(App, {}), document.body);
