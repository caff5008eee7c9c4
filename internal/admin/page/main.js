import { keepToken, session } from './api.js';
import { documents } from './documents.js';
import { h, render } from './dom.js';
import { moment } from './format.js';
import { verdict } from './health.js';
import { letters } from './letters.js';
import { messages } from './messages.js';
import { search } from './search.js';
import { subscriptions } from './subscriptions.js';
import { tasks } from './tasks.js';
import { badge, button, field, notice } from './widgets.js';

const pollInterval = 2000;
const tabs = [tasks, letters, messages, search, subscriptions, documents];
const [nav, corner, gate] = ['nav', '#session', '#gate'].map((selector) => document.querySelector(selector));
let current = tasks;

function drawFrame() {
  const { token, lostSince } = session;
  const { tone, label } = lostSince ? { tone: 'bad', label: 'No connection' } : tasks.data ? verdict(tasks.data) : { tone: 'idle', label: 'Loading' };
  document.title = token ? `${tone === 'good' ? '' : `${label} · `}${current.title} · tablefeed` : 'Sign in · tablefeed';
  document.body.classList.toggle('stale', Boolean(lostSince));
  nav.hidden = corner.hidden = !token;
  gate.hidden = token && !lostSince;
  for (const { id } of tabs) document.getElementById(id).hidden = !token || id !== current.id;

  render(nav, tabs.map((tab) => h('a', { href: `#${tab.id}`, 'aria-current': tab === current ? 'page' : null }, tab.title, tab.flag?.())));
  render(corner, h('span', { role: 'status' }, badge(tone, label)), button('Sign out', signOut, { class: 'plain' }));
  render(gate, token
    ? lostSince && notice('bad', 'The connection is lost', `tablefeed has not answered since ${moment(lostSince)}, so what you see may be out of date. This page keeps trying.`)
    : signInForm());
}

const signInForm = () => h('form.card.stack.signin', { onsubmit: signIn },
  h('h1', null, 'Sign in'),
  h('p.muted', null, 'On the machine that runs it, ', h('code', null, 'tablefeed token'), ' prints the token.'),
  field('Token', h('input', { name: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'current-password', pattern: '\\s*[!-~]+\\s*' })),
  session.refused && notice('bad', 'That token is not right'),
  h('button.primary', null, 'Sign in'));

function signIn(event) {
  event.preventDefault();
  keepToken(event.target.token.value.trim());
  route();
}

// Loading the page again forgets all that it has shown.
function signOut() {
  keepToken(null);
  location.reload();
}

function route() {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token) {
    keepToken(token);
    history.replaceState(null, '', '#tasks');
  }
  const [id, parameters] = location.hash.slice(1).split('?');
  current = tabs.find((tab) => tab.id === id) ?? tasks;
  current.enter?.(new URLSearchParams(parameters));
  drawFrame();
  if (!session.token) return;
  current.draw();
  current.refresh();
  tasks.poll();
}

// A window that is out of sight asks for nothing.
function poll() {
  if (!session.token || document.hidden) return;
  tasks.poll();
  current.poll();
}

addEventListener('drawn', drawFrame);
addEventListener('hashchange', () => {
  route();
  scrollTo(0, 0);
});
document.addEventListener('visibilitychange', poll);
setInterval(poll, pollInterval);
route();
