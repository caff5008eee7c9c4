import { get, named, post } from './api.js';
import { dialog } from './dialog.js';
import { h } from './dom.js';
import { duration, moment, plural } from './format.js';
import { standing } from './health.js';
import { register } from './register.js';
import { tab } from './tab.js';
import { tasks } from './tasks.js';
import { actionsColumn, badge, button, choice, disclosure, empty, filterBox, heading, matches, table, terms, toast } from './widgets.js';

let words = '';

export const subscriptions = tab({ id: 'subscriptions', title: 'Subscriptions', load: () => get('subscriptions'), head, body });

function head() {
  async function add() {
    register(await get('choices'), subscriptions.refresh);
  }
  return heading('Subscriptions', 'One sends the rows of a query to a queue or topic, or calls a service for each event of a type.',
    button('+ Register', add, { class: 'primary' }));
}

function body({ subscriptions: all }) {
  if (all.length === 0) return empty('No subscriptions', 'Register one, and it starts at once, without a restart.');
  const shown = all.filter((s) => matches(words, ...Object.values(s)));
  const filter = (text) => {
    words = text;
    subscriptions.draw();
  };
  return [
    h('div.toolbar', null, filterBox('Filter subscriptions', words, filter)),
    shown.length > 0 ? table('Subscriptions', columns, shown, (s) => s.name, details) : empty('No subscription matches', 'Change the filter to see more.'),
  ];
}

const taskOf = (s) => s.status === 'active' && tasks.data?.tasks.find(({ task }) => task === s.name);
const status = (s) => s.status === 'deleted' ? ['idle', 'Deleted'] : taskOf(s)?.last_error || taskOf(s)?.paused ? standing(taskOf(s)) : ['good', 'Active'];
const noted = (text, note) => [text, h('small', null, note)];

const columns = [
  { title: 'Name', class: 'name', cell: (s) => noted(s.name, s.sql ? 'SQL' : s.durable ? 'Events, durable' : 'Events') },
  { title: 'Status', class: 'state', cell: (s) => badge(...status(s)) },
  { title: 'Carries', cell: (s) => s.sql ? noted(s.document, 'document') : noted(s.event_type, 'event type') },
  { title: 'To', cell: (s) => s.sql ? noted(s.queue ?? s.topic, `${s.queue ? 'queue' : 'topic'} on ${s.broker}`) : noted(s.service, `service, as ${s.run_as}`) },
  actionsColumn((s) => s.status === 'active'
    ? button('Delete', () => remove(s), { 'aria-label': `Delete ${s.name}` })
    : [
      button('Reinstate', () => act(s, 'reinstate', 'is active again'), { 'aria-label': `Reinstate ${s.name}` }),
      s.durable && button('Drop kept events', () => remove(s), { 'aria-label': `Drop kept events of ${s.name}` }),
    ]),
];

const details = (s) => h('div.stack', null,
  taskOf(s)?.last_error && h('div.reason.bad', null, taskOf(s).last_error),
  disclosure('Definition', terms([
    ['Query', s.sql && h('code', null, s.sql)], ['Keys', s.keys?.join(', ')], ['Delete statement', s.delete_sql && h('code', null, s.delete_sql)],
    ['Database of', s.connection], ['Schedule', s.schedule], ['Broker', s.broker], ['Subscriber id', s.subscriber_id],
    ['Events expire after', s.expiry_seconds && duration(s.expiry_seconds)], ['Registered', moment(s.created)],
  ])));

async function act({ name }, action, outcome) {
  const { dropped } = await post(named('subscriptions', name, action));
  toast(`${name} ${outcome}${dropped === undefined ? '' : `; ${plural(dropped, 'event')} dropped`}.`);
  await subscriptions.refresh();
}

function remove(s) {
  const active = s.status === 'active';
  const meanwhile = s.sql ? '' : s.durable ? ' The broker keeps its events meanwhile.' : ' It misses the events that are published meanwhile.';
  dialog({
    title: active ? `Delete ${s.name}?` : `Drop the events kept for ${s.name}?`,
    body: () => [
      h('p', null, active ? `It stops at once, and can be reinstated later.${meanwhile}` : 'They are deleted for good, and the broker keeps no more.'),
      active && s.durable && choice(h('input', { type: 'checkbox', name: 'purge' }), 'Drop the kept events, and keep no more', 'This cannot be undone.'),
    ],
    accept: active ? 'Delete' : 'Drop',
    danger: true,
    submit: ({ purge }) => act(s, purge || !active ? 'remove-durable' : 'delete', 'is deleted'),
  });
}
