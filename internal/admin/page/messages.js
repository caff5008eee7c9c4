import { get } from './api.js';
import { h } from './dom.js';
import { tab } from './tab.js';
import { badge, checkbox, choice, empty, heading, select, table, time } from './widgets.js';

const limit = 100;
const tones = { sent: 'good', received: 'busy', kept: 'warn', rejected: 'bad', republished: 'warn', discarded: 'bad' };
const boxes = { task: 'Task', type: 'Type', reference: 'Reference', id: 'Message id' };
const filter = { outcome: '', task: '', type: '', reference: '', id: '' };
let following = true;

export const messages = tab({
  id: 'messages', title: 'Messages', head, body,
  load: () => get('messages', { ...filter, limit }),
  // New rows come in at the top, and would push away what is being read.
  live: () => following && scrollY === 0 && getSelection().isCollapsed,
});

function head() {
  const set = (name) => (event) => {
    filter[name] = event.target.value.trim();
    messages.refresh();
  };
  return [
    heading('Messages', 'What was lately written to the brokers and read from them, newest first.',
      choice(checkbox(null, following, (on) => { following = on; }), 'Follow new messages')),
    h('div.toolbar.filters', { role: 'search' },
      select([['', 'Any outcome'], ...Object.keys(tones)], { 'aria-label': 'Outcome', onchange: set('outcome') }),
      Object.entries(boxes).map(([name, label]) => h('input', { type: 'search', 'aria-label': label, placeholder: label, oninput: set(name) }))),
  ];
}

function body({ messages: list }) {
  if (list.length === 0) {
    return Object.values(filter).some(Boolean)
      ? empty('No message matches', 'Each filter must match the whole value.')
      : empty('No messages yet', 'They appear here once a task or a subscription writes to a broker, or reads from one.');
  }
  return [
    table('Messages', columns, list, (m) => [m.time, m.outcome, m.task, m.id].join(' '), (m) => m.reason && h('div.reason', { class: tones[m.outcome] }, m.reason)),
    list.length === limit && h('p.muted', null, `These are the newest ${limit}. Use the filters to find older ones.`),
  ];
}

const columns = [
  { title: 'Type', class: 'name', cell: (m) => m.type || 'Unnamed' },
  { title: 'Outcome', class: 'state', cell: (m) => badge(tones[m.outcome], m.outcome) },
  { title: 'Time', cell: (m) => time(m.time) },
  { title: 'Task', cell: (m) => m.task },
  { title: 'Queue or topic', cell: (m) => m.queue },
  { title: 'Reference', cell: (m) => m.reference },
  { title: 'Message id', class: 'long', cell: (m) => m.id && h('code.muted', null, m.id) },
];
